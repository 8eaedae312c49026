// Reading whole files. Paths may come from a recording, so nothing here blocks on a FIFO or opens a device.
#pragma once

#include "base/cursor.h"

#include <sys/stat.h>

struct file {
    struct bytes bytes;
    struct stat status;
    bool mapped; // else the bytes are on the heap
};

// Opens a regular file to read. With a `root`, the path and its symbolic links are resolved as if that folder were /.
// Returns a descriptor, or -1 with errno set: EISDIR for a folder, ENODEV for any other kind of file.
int open_regular_file(const char *root, const char *path);

// The same for a folder.
int open_directory(const char *root, const char *path);

// These two return false with errno set. The descriptor stays the caller's.
bool file_load(struct file *file, int descriptor);
bool file_open(struct file *file, const char *root, const char *path);

// Says what an errno from the functions above means.
const char *file_problem(int error_number);

// Puts part of a mapped file into resident memory. Prefetching does nothing until then.
void file_fetch(const struct file *file, struct bytes part);

// Takes part of a mapped file out of resident memory. It can still be read.
void file_release(const struct file *file, struct bytes part);

void file_close(struct file *file);

bool write_all(int descriptor, const void *bytes, size_t size);

// $TMPDIR, or /tmp.
const char *temporary_directory(void);

// A file without a name, in $TMPDIR. Returns a descriptor, or -1 with errno set.
int create_temporary_file(void);

// Like mkdir -p, for a folder that only its owner may enter.
bool create_directories(const char *path);

// Follows no link, and stays on one file system.
void remove_tree(const char *path);
