#include "record/user_cache.h"

#include "base/file.h"
#include "base/text.h"

#include <unistd.h>

// Anyone could have made a folder in /tmp.
static bool make_private_folder(const char *path)
{
    struct stat status;
    mkdir(path, S_IRWXU);
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static bool is_on(const char *path, const dev_t *device, struct stat *status)
{
    return stat(path, status) == 0 && (!device || status->st_dev == *device);
}

// Under sudo, HOME may be the user's, where root must leave nothing.
static bool is_own_folder_on(const char *path, const dev_t *device)
{
    struct stat status;
    return path && *path == '/' && is_on(path, device, &status) && status.st_uid == geteuid();
}

// Frees `parent`.
static char *make_cache_in(char *parent, const char *name)
{
    char *folder = format_string("%s/%s", parent, name);
    bool is_made = make_private_folder(parent) && make_private_folder(folder);
    free(parent);
    if (is_made)
        return folder;
    free(folder);
    return NULL;
}

char *user_cache_folder(const char *name, const dev_t *device)
{
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    AUTO_FREE char *usual =
        (!base || !*base) && is_own_folder_on(home, device) ? format_string("%s/.cache", home) : NULL;
    if (usual)
        mkdir(base = usual, S_IRWXU);
    char *folder = is_own_folder_on(base, device) ? make_cache_in(format_string("%s/perflame", base), name) : NULL;
    const char *const shared[] = {"/var/tmp", temporary_directory()};
    struct stat status;
    for (size_t i = 0; !folder && i < COUNT_OF(shared); i++)
        if (is_on(shared[i], device, &status))
            folder = make_cache_in(format_string("%s/perflame-%u", shared[i], geteuid()), name);
    return folder;
}
