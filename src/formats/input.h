// An input as bytes in memory, wherever it came from: a file, a pipe, a compressed file, or perf's folder.
// Text in UTF-16 arrives as UTF-8.
#pragma once

#include "base/error.h"
#include "base/file.h"
#include "base/vector.h"

struct input {
    const char *name;          // for messages
    const char *path;          // NULL for a pipe
    char *owned_path;          // the same, if it is not the one that was asked for
    char *folder;              // the folder that the files lie in, if they belong together; else NULL
    VECTOR(struct file) files; // a folder's `data` or `metadata` first
    bool damaged_compression;
};

// "-" is standard input, and a folder that holds a perf.data is that file. Close the input even after a failure.
bool input_open(struct input *input, const char *path, struct error *error);

// Adds data.0, data.1 and so on from the input's folder.
bool input_add_parts(struct input *input, struct error *error);

void input_close(struct input *input);
