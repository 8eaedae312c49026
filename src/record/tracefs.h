// Reads the kernel's descriptions of its tracepoints from tracefs.
#pragma once

#include "base/byte_buffer.h"
#include "base/error.h"

// A zeroed struct is ready. Where tracefs is not mounted, root gets a mount that no one else sees.
struct tracefs {
    char *path;
    int private_mount;
};

// Appends "system:name", as strings to free(), for each tracepoint that matches the pattern. Fails if none does.
bool tracefs_match(struct tracefs *tracefs, const char *pattern, string_vector *names, struct error *error);

// Returns the id of the tracepoint "system:name", or 0 if it cannot be read.
uint64_t tracefs_id(const struct tracefs *tracefs, const char *name);

// Appends perf's tracing data for the named tracepoints, with which readers decode their fields.
void put_tracing_data(byte_buffer *feature, const struct tracefs *tracefs, const string_vector *names);

void tracefs_close(struct tracefs *tracefs);
