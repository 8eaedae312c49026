// Decides whether a command's heap can be sampled by preloading, and prepares its environment for that.
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum program_kind {
    PROGRAM_ORDINARY, // or a script, or unreadable
    PROGRAM_STATIC,
    PROGRAM_PRIVATE_ALLOCATOR, // It is dynamic, but holds an allocator that it calls by other names than malloc.
    PROGRAM_32_BIT,
    PROGRAM_GO,
};

#define GO_HEAP_ADVICE                                                                                                 \
    "Go has its own heap profiler: write a profile with runtime/pprof or net/http/pprof, and `perflame flame` draws "  \
    "it"

enum program_kind program_kind_of(const char *path);

// Appends NAME=VALUE for the variables that load the library and lead it to the channel. The caller frees the strings.
// Fails if the library is missing.
bool launch_add_environment(string_vector *environment, int channel_id, struct error *error);
