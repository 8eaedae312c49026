#include "render/temporary_page.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FOLDER_PREFIX "perflame-view-"
#define PAGE_NAME "profile.html"

enum { KEPT_SECONDS = 24 * 60 * 60 };

// Others can write to $TMPDIR, so this follows no link and touches only our own folders.
static void remove_if_stale(int parent, const char *name)
{
    AUTO_CLOSE int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (folder >= 0 && fstat(folder, &status) == 0 && status.st_uid == geteuid() &&
        fstatat(folder, PAGE_NAME, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        MAX(status.st_mtime, status.st_atime) < time(NULL) - KEPT_SECONDS && unlinkat(folder, PAGE_NAME, 0) == 0)
        unlinkat(parent, name, AT_REMOVEDIR);
}

static void remove_stale_pages(const char *parent)
{
    DIR *listing = opendir(parent);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (fnmatch(FOLDER_PREFIX "??????", entry->d_name, 0) == 0)
            remove_if_stale(dirfd(listing), entry->d_name);
    closedir(listing);
}

char *temporary_page_create(struct error *error)
{
    const char *parent = temporary_directory();
    remove_stale_pages(parent);
    AUTO_FREE char *folder = format_string("%s/" FOLDER_PREFIX "XXXXXX", parent);
    char *path = mkdtemp(folder) ? format_string("%s/" PAGE_NAME, folder) : NULL;
    if (!path)
        error_set(error, "%s: cannot create a folder there: %s. Name a file with -o", parent, strerror(errno));
    return path;
}

void temporary_page_discard(const char *path)
{
    AUTO_FREE char *folder = directory_name(path);
    rmdir(folder);
}
