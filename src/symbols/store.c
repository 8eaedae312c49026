#include "symbols/store.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

char *store_path_of(const char *input)
{
    size_t length = strlen(input);
    while (length > 1 && input[length - 1] == '/')
        length--;
    return format_string("%.*s.symbols", (int)length, input);
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

enum store_state store_check(const char *store, uint64_t fingerprint)
{
    struct stat status;
    if (stat(store, &status) != 0 || !S_ISDIR(status.st_mode))
        return STORE_ABSENT;
    struct file manifest;
    if (!file_open(&manifest, store, "manifest"))
        return errno == EACCES ? STORE_UNREADABLE : STORE_USABLE;
    char *text = format_string("%.*s", (int)MIN(manifest.bytes.size, 4096), (const char *)manifest.bytes.data);
    uint64_t version = number_after(text, "perflame-symbols "), recording = number_after(text, "recording ");
    free(text);
    file_close(&manifest);
    return version > STORE_VERSION ? STORE_TOO_NEW : recording == fingerprint ? STORE_USABLE : STORE_FOREIGN;
}

bool store_set_aside(const char *input)
{
    char *store = store_path_of(input);
    char *old = format_string("%.*s.old.symbols", (int)(strlen(store) - strlen(".symbols")), store);
    if (store_check(store, 0) != STORE_ABSENT && store_check(old, 0) != STORE_ABSENT)
        remove_tree(old);
    bool moved = rename(store, old) == 0;
    free(store);
    free(old);
    return moved;
}

bool store_begin(const char *input, uint64_t fingerprint, struct error *error)
{
    char *store = store_path_of(input);
    char *manifest = format_string("perflame-symbols %d\nrecording %" PRIu64 "\n", STORE_VERSION, fingerprint);
    enum store_state state = store_check(store, fingerprint);
    bool begun = (state != STORE_FOREIGN && state != STORE_TOO_NEW) || store_set_aside(input) ||
                 fail(error, "%s: it is another recording's, and cannot be moved aside: %s", store, strerror(errno));
    begun = begun && store_add(store, "manifest", (struct bytes){(const uint8_t *)manifest, strlen(manifest)}, error);
    free(manifest);
    free(store);
    return begun;
}

// Closes `parent`. Follows no link, for root may be writing into a folder of someone else's.
static int enter(int parent, const char *name)
{
    bool exists = mkdirat(parent, name, 0700) == 0 || errno == EEXIST;
    int folder = exists ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1, cause = errno;
    if (parent >= 0)
        close(parent);
    errno = cause;
    return folder;
}

static bool write_in(int folder, const char *name, struct bytes content)
{
    char *staging = format_string(".%d.tmp", gettid());
    unlinkat(folder, staging, 0);
    int file = openat(folder, staging, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = file >= 0 && write_all(file, content.data, content.size);
    written = file >= 0 && close(file) == 0 && written && renameat(folder, staging, folder, name) == 0;
    int cause = errno;
    unlinkat(folder, staging, 0);
    free(staging);
    errno = cause;
    return written;
}

bool store_add(const char *store, const char *name, struct bytes content, struct error *error)
{
    char *path = copy_string(name), *rest = path;
    int folder = enter(AT_FDCWD, store);
    while (folder >= 0 && strchr(rest, '/'))
        folder = enter(folder, strsep(&rest, "/"));
    bool added = folder >= 0 && write_in(folder, rest, content);
    if (!added)
        error_set(error, "%s/%s: cannot write it: %s", store, name,
                  errno == ENOTDIR ? "a link or a file stands where its folder belongs. Remove that" : strerror(errno));
    if (folder >= 0)
        close(folder);
    free(path);
    return added;
}
