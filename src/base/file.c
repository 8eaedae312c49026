#include "base/file.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_SYMBOLIC_LINKS = 40, MAX_UNMAPPED_SIZE = 256 << 20 };

// Rewrites `path` as one below `root` that has no links and no dots. Returns NULL with errno set.
static char *resolve_in_root(const char *root, const char *path)
{
    text_buffer resolved = {0};
    text_add(&resolved, root);
    size_t root_length = resolved.count;
    AUTO_FREE char *rest = copy_string(path);
    unsigned links = 0;
    for (const char *next = rest; *next && links <= MAX_SYMBOLIC_LINKS;) {
        size_t length = strcspn(next, "/"), parent_length = resolved.count;
        const char *component = next;
        next += length + (next[length] == '/');
        if (length == 0 || (length == 1 && *component == '.'))
            continue;
        if (length == 2 && starts_with(component, "..")) {
            const char *slash = strrchr(resolved.items + root_length, '/');
            text_cut(&resolved, slash ? (size_t)(slash - resolved.items) : root_length);
            continue;
        }
        text_format(&resolved, "/%.*s", (int)length, component);
        char target[PATH_MAX];
        ssize_t target_length = readlink(resolved.items, target, sizeof target);
        if (target_length <= 0)
            continue;
        links++;
        text_cut(&resolved, target[0] == '/' ? root_length : parent_length);
        char *joined = format_string("%.*s/%s", (int)target_length, target, next);
        free(rest);
        next = rest = joined;
    }
    if (links <= MAX_SYMBOLIC_LINKS)
        return resolved.items;
    vector_free(&resolved);
    errno = ELOOP;
    return NULL;
}

bool file_error_is_shortage(int error_number)
{
    return error_number == ENOMEM || error_number == EMFILE || error_number == ENFILE;
}

__attribute__((weak)) void file_on_shortage(const char *path, int error_number)
{
    (void)path, (void)error_number;
}

// Leaves errno as it is.
static void report_if_shortage(const char *path)
{
    int cause = errno;
    if (file_error_is_shortage(cause))
        file_on_shortage(path, cause);
    errno = cause;
}

static int open_of_type(const char *root, const char *path, mode_t type)
{
    AUTO_FREE char *resolved = root ? resolve_in_root(root, path) : copy_string(path);
    struct stat status;
    int descriptor = -1;
    if (resolved && stat(resolved, &status) == 0) {
        if ((status.st_mode & S_IFMT) == type)
            descriptor = open(resolved, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        else
            errno = S_ISDIR(status.st_mode) ? EISDIR : ENODEV;
    }
    if (descriptor < 0)
        report_if_shortage(path);
    return descriptor;
}

int open_regular_file(const char *root, const char *path)
{
    return open_of_type(root, path, S_IFREG);
}

int open_directory(const char *root, const char *path)
{
    return open_of_type(root, path, S_IFDIR);
}

void close_if_open(int *descriptor)
{
    int cause = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = cause;
}

// For files in /proc and /sys, which have no size and cannot be mapped.
static bool read_to_end(struct file *file, int descriptor)
{
    VECTOR(uint8_t) content = {0};
    ssize_t size;
    do {
        vector_reserve(&content, 1 << 12);
        size = read(descriptor, content.items + content.count, content.capacity - content.count);
        content.count += (size_t)MAX(size, 0);
    } while ((size > 0 || (size < 0 && errno == EINTR)) && content.count < MAX_UNMAPPED_SIZE);
    if (size != 0) {
        errno = size > 0 ? EFBIG : errno;
        vector_free(&content);
        return false;
    }
    file->bytes = (struct bytes){content.items, content.count};
    return true;
}

bool file_load(struct file *file, int descriptor)
{
    *file = (struct file){0};
    if (fstat(descriptor, &file->status) != 0)
        return false;
    size_t size = (size_t)file->status.st_size;
    void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : MAP_FAILED;
    if (data == MAP_FAILED)
        return (size == 0 || errno != ENOMEM) && read_to_end(file, descriptor);
    file->bytes = (struct bytes){data, size};
    file->mapped = true;
    return true;
}

bool file_open(struct file *file, const char *root, const char *path)
{
    *file = (struct file){0};
    AUTO_CLOSE int descriptor = open_regular_file(root, path);
    if (descriptor < 0)
        return false;
    bool loaded = file_load(file, descriptor);
    if (!loaded)
        report_if_shortage(path);
    return loaded;
}

const char *file_problem(int error_number)
{
    switch (error_number) {
    case ENOENT:
    case ENOTDIR:
        return "no such file";
    case EACCES:
    case EPERM:
        return "permission denied";
    case EISDIR:
        return "it is a folder";
    case ENODEV:
        return "not a regular file";
    default:
        return strerror(error_number);
    }
}

void file_fetch(const struct file *file, struct bytes part)
{
    enum { MAPPED_PER_FAULT = 64 << 10 };
    for (size_t offset = 0; file->mapped && offset < part.size; offset += MAPPED_PER_FAULT)
        (void)*(const volatile uint8_t *)&part.data[offset];
}

void file_release(const struct file *file, struct bytes part)
{
    if (!file->mapped || !part.size)
        return;
    size_t slack = (size_t)(part.data - file->bytes.data) % (size_t)getpagesize();
    madvise((void *)(part.data - slack), part.size + slack, MADV_DONTNEED);
}

void file_close(struct file *file)
{
    if (file->mapped)
        munmap((void *)file->bytes.data, file->bytes.size);
    else
        free((void *)file->bytes.data);
    *file = (struct file){0};
}

bool write_all(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(written, 0);
    }
    return true;
}

const char *temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

int create_temporary_file(void)
{
    AUTO_FREE char *path = format_string("%s/perflame-XXXXXX", temporary_directory());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path);
    return descriptor;
}

bool create_directories(const char *path)
{
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return true;
    if (errno != ENOENT)
        return false;
    AUTO_FREE char *parent = directory_name(path);
    return !equal_strings(parent, path) && create_directories(parent) && (mkdir(path, 0700) == 0 || errno == EEXIST);
}

// Only folders are compared with `device`, because an overlay gives its files the devices of its layers.
static void remove_at(int parent, const char *name, const dev_t *device)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return;
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    bool enters = descriptor >= 0 && fstat(descriptor, &status) == 0 && (!device || status.st_dev == *device);
    DIR *folder = enters ? fdopendir(descriptor) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (!equal_strings(entry->d_name, ".") && !equal_strings(entry->d_name, ".."))
            remove_at(descriptor, entry->d_name, &status.st_dev);
    if (folder)
        closedir(folder);
    else if (descriptor >= 0)
        close(descriptor);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void remove_tree(const char *path)
{
    remove_at(AT_FDCWD, path, NULL);
}

bool rename_if_free(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL && errno != ENOSYS)
        return false;
    // NFS lacks the flag, but a link is refused just as atomically.
    if (link(from, to) == 0)
        return unlink(from) == 0;
    if (lstat(to, &(struct stat){0}) != 0)
        return rename(from, to) == 0;
    errno = EEXIST;
    return false;
}

char *descriptor_path(int descriptor, const char *last_known)
{
    struct stat opened, named;
    if (fstat(descriptor, &opened) != 0 || (lstat(last_known, &named) == 0 && is_same_file(&opened, &named)))
        return copy_string(last_known);
    AUTO_FREE char *link = format_string("/proc/self/fd/%d", descriptor), *path = realpath(link, NULL);
    return path && lstat(path, &named) == 0 && is_same_file(&opened, &named) ? copy_string(path) : NULL;
}

void list_folder(string_vector *paths, struct arena *arena, const char *path, const char *pattern)
{
    int descriptor = open_directory(NULL, path);
    DIR *folder = descriptor >= 0 ? fdopendir(descriptor) : NULL;
    if (descriptor >= 0 && !folder)
        out_of_memory();
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (equal_strings(name, ".") || equal_strings(name, "..") || fnmatch(pattern, name, 0) != 0)
            continue;
        vector_push(paths, equal_strings(path, ".") ? arena_copy_string(arena, name)
                                                    : arena_format(arena, "%s/%s", path, name));
    }
    if (folder)
        closedir(folder);
    vector_sort(paths, compare_strings);
}
