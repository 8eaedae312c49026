// An output that appears whole or not at all.
#pragma once

#include "base/error.h"

#include <stdio.h>

struct output_file {
    FILE *stream;
    const char *name; // for messages
    char *path;       // NULL when the stream is written in place
    char *staging;    // its name until it is put in place, if it has one
};

// "-" is standard output. A device or a FIFO is written in place, and a symbolic link is followed.
bool output_open(struct output_file *output, const char *path, struct error *error);

// Replaces whatever has this name, and follows no link there.
bool output_open_plain(struct output_file *output, const char *path, struct error *error);

// Flushes any stream. Returns false with errno set if this or an earlier write has failed.
bool output_flush(FILE *stream);

// Puts the file in place, unless a write has failed.
bool output_commit(struct output_file *output, struct error *error);

void output_discard(struct output_file *output);

// Says what errno means for an output of this name.
bool fail_to_write(struct error *error, const char *name);
