// The folder of a CTF trace that is being written. It is filled in a hidden place, and appears whole or not at all.
#pragma once

#include "base/error.h"
#include "base/scratch_folder.h"

#include <stdio.h>

struct ctf_trace {
    const char *name; // for messages
    char *path, *staging;
    struct scratch_folder scratch; // lies beside `path`; it holds `staging`, and later the trace that was replaced
    // ctf_write() sets the rest.
    bool is_written;
    uint64_t event_count;
    bool has_kallsyms;
    size_t map_count;
};

// Prepares to write at `path`, which must outlive the trace. Fails unless the name is free, is an empty folder, or is a
// trace that perflame wrote with nothing else in it. Close the trace even after a failure.
bool ctf_trace_open(struct ctf_trace *trace, const char *path, struct error *error);

// Adds a file, which `write` fills. The name may start with CTF_SYMBOLS and a slash.
bool ctf_trace_add(const struct ctf_trace *trace, const char *name, void (*write)(FILE *stream, void *context),
                   void *context, struct error *error);

// Puts the folder in place of any earlier trace. Fails, and keeps that trace, if other files have been put into it.
bool ctf_trace_commit(struct ctf_trace *trace, struct error *error);

// Frees the trace, and removes what has not been committed. It accepts a zeroed struct.
void ctf_trace_close(struct ctf_trace *trace);
