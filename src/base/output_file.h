// An output file that appears whole or not at all. It is written under a temporary name, or none, and renamed when it
// is committed. An open output must be committed or discarded.
#pragma once

#include "base/error.h"

#include <stdio.h>

struct output_file {
    FILE *stream;
    const char *name; // for messages
    char *path;       // NULL when the stream is written in place
    char *staging;    // its name until it is put in place, if it has one
};

// Opens an output. "-" is standard output. A device or a FIFO is written in place, and a symbolic link is followed.
bool output_open(struct output_file *output, const char *path, struct error *error);

// Opens an output that will replace whatever has this name, even a link or a device.
bool output_open_plain(struct output_file *output, const char *path, struct error *error);

// Flushes any stream. Returns false with errno set if this or an earlier write has failed.
bool output_flush(FILE *stream);

// Closes the output and puts the file in place. If any write has failed, it discards the file and fails.
bool output_commit(struct output_file *output, struct error *error);

// Closes the output and removes what was written. A zeroed or committed output may be discarded.
void output_discard(struct output_file *output);

// Sets the error to what errno means for an output of this name, and returns false.
bool fail_to_write(struct error *error, const char *name);
