// Reads whole files, and works with folders. Paths may come from a recording, so nothing here blocks on a FIFO or opens
// a device.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/vector.h"

#include <sys/stat.h>

struct file {
    struct bytes bytes;
    struct stat status;
    bool mapped; // else the bytes are on the heap
};

// Opens a regular file to read. With a `root`, the path and its symbolic links are resolved as if that folder were /.
// Returns a descriptor, or -1 with errno set: EISDIR for a folder, ENODEV for any other kind of file.
int open_regular_file(const char *root, const char *path);

// Like open_regular_file(), but opens a folder.
int open_directory(const char *root, const char *path);

// Closes the descriptor unless it is negative, and sets it to -1. It leaves errno as it is.
void close_if_open(int *descriptor);

// Closes a local descriptor when it goes out of scope.
#define AUTO_CLOSE CLEANUP(close_if_open)

// These map or read a whole file, which the caller releases with file_close(). They return false with errno set. The
// descriptor stays the caller's.
bool file_load(struct file *file, int descriptor);
bool file_open(struct file *file, const char *root, const char *path);

// Returns whether an errno says that this process lacks memory or descriptors, rather than anything about the file.
bool file_error_is_shortage(int error_number);

// Called, on any thread, when `path` could not be opened or mapped for such a reason. Many callers go on without a file
// that they cannot open, so a program links its own definition to keep that from passing for success. The default does
// nothing.
void file_on_shortage(const char *path, int error_number);

// Says what an errno from the functions above means.
const char *file_problem(int error_number);

// Puts part of a mapped file into resident memory. Prefetching does nothing until then.
void file_fetch(const struct file *file, struct bytes part);

// Takes part of a mapped file out of resident memory. It can still be read.
void file_release(const struct file *file, struct bytes part);

void file_close(struct file *file);

// Writes all the bytes, resuming after signals and short writes. Returns false with errno set.
bool write_all(int descriptor, const void *bytes, size_t size);

// Returns $TMPDIR, or /tmp.
const char *temporary_directory(void);

// Creates a file without a name in the temporary directory. Returns a descriptor, or -1 with errno set.
int create_temporary_file(void);

// Works like mkdir -p, but only the owner may enter the new folders. Returns false with errno set.
bool create_directories(const char *path);

// Removes a file, or a folder with its contents, as far as it can. It follows no link and stays on one file system.
void remove_tree(const char *path);

// Renames a file or a folder. Returns false with errno set, to EEXIST if the new name is taken.
bool rename_if_free(const char *from, const char *to);

// Returns the present path of an open file as a string to free(): `last_known` unless the file has been moved, and NULL
// if it has been deleted.
char *descriptor_path(int descriptor, const char *last_known);

// Appends the paths of a folder's entries whose names match a shell pattern, and sorts the list. The paths live in
// `arena`. A folder that cannot be read adds nothing.
void list_folder(string_vector *paths, struct arena *arena, const char *path, const char *pattern);

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
