// A CTF trace that is being written: a folder that appears whole or not at all.
#pragma once

#include "base/error.h"
#include "base/scratch_folder.h"

#include <stdio.h>

struct ctf_trace {
    const char *name; // for messages
    char *path, *staging;
    struct scratch_folder scratch; // beside it: holds `staging`, and at the end the trace that was replaced
    bool is_written;
    uint64_t event_count;
    bool has_kallsyms;
    size_t map_count;
};

// Fails unless the name is free, or is an empty folder or a trace of ours with nothing else in it. Close the trace even
// after a failure.
bool ctf_trace_open(struct ctf_trace *trace, const char *path, struct error *error);

// Adds a file, which `write` fills. The name may start with CTF_SYMBOLS and a slash.
bool ctf_trace_add(const struct ctf_trace *trace, const char *name, void (*write)(FILE *stream, void *context),
                   void *context, struct error *error);

bool ctf_trace_commit(struct ctf_trace *trace, struct error *error);

// Removes what has not been committed.
void ctf_trace_close(struct ctf_trace *trace);
