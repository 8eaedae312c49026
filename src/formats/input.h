// Opens an input as bytes in memory, whether it is a file, a pipe, a compressed file or a folder. Text in UTF-16 is
// converted to UTF-8.
#pragma once

#include "base/file.h"
#include "base/progress.h"

struct input {
    const char *name;          // for messages
    const char *path;          // NULL for a pipe
    char *owned_path;          // holds `path` if that differs from the path that was asked for
    char *folder;              // the folder of the files, if they belong together; otherwise NULL
    VECTOR(struct file) files; // the first is the input itself, or a folder's `data` or `metadata`
    bool damaged_compression;  // only the start of the input could be unpacked
    const struct progress *progress;
};

// Opens `path`. "-" is standard input, and a folder that holds a perf.data stands for that file. `progress` can cancel
// the reading of a pipe and the unpacking; it and `path` must outlive the input. Close the input even after a failure.
bool input_open(struct input *input, const char *path, const struct progress *progress, struct error *error);

// Adds the files data.0, data.1 and so on, which `perf record --threads` writes, from the input's folder.
bool input_add_parts(struct input *input, struct error *error);

void input_close(struct input *input);
