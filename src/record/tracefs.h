// The kernel's descriptions of its tracepoints.
#pragma once

#include "base/byte_buffer.h"
#include "base/error.h"

// A zeroed one is ready. Where tracefs is not mounted, root gets a mount that no one else sees.
struct tracefs {
    char *path;
    int private_mount;
};

// Appends "system:name", as strings to free(), for each tracepoint that matches the pattern. Fails if none does.
bool tracefs_match(struct tracefs *tracefs, const char *pattern, string_vector *names, struct error *error);

// 0 if it cannot be read.
uint64_t tracefs_id(const struct tracefs *tracefs, const char *name);

// What perf keeps in its tracing data, so that it can print the events' fields.
void put_tracing_data(byte_buffer *feature, const struct tracefs *tracefs, const string_vector *names);

void tracefs_close(struct tracefs *tracefs);
