// The functions that a JIT compiler has announced, in a perf map or a jitdump, and where each lay when.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/range_map.h"

struct jit_function {
    uint64_t start, size;
    const char *name;
    struct bytes code; // in the jitdump; empty for a map's function, and for one that has moved
};

// A zeroed one is empty.
struct jit_table {
    VECTOR(struct jit_function) functions;
    struct range_maps ranges; // to functions
    history versions;
    flat_range_map only_version; // empty until jit_table_settle()
    bool lost_history;           // an address was reused, in a dump whose clock is not the recording's
    struct arena names;
};

struct map_outcome {
    size_t bad_lines, first_bad_line;
};

// A map has no times: a later line replaces an earlier one. Add maps before jitdumps.
struct map_outcome jit_table_add_map(struct jit_table *table, struct bytes text);

// Whether any line of a map starts within one of the ranges.
bool perf_map_touches(struct bytes text, const struct range *ranges, size_t count);

// `monotonic` says that samples are stamped with CLOCK_MONOTONIC, as jitdumps are. Returns what is damaged, or NULL.
const char *jit_table_add_dump(struct jit_table *table, struct bytes dump, bool monotonic);

// Speeds up a table to which nothing more is added.
void jit_table_settle(struct jit_table *table);

// The version that holds all that has been added.
#define LATEST_JIT_VERSION NONE

// LATEST_JIT_VERSION only if the table is the same at all times.
static inline uint32_t jit_table_version_at(const struct jit_table *table, uint64_t time)
{
    bool changes = table->versions.count && vector_last(&table->versions)->time;
    return changes ? history_at(&table->versions, time, EMPTY_RANGE_MAP) : LATEST_JIT_VERSION;
}

// A number in `functions`, or NONE.
uint32_t jit_table_find(const struct jit_table *table, uint32_t version, uint64_t address);

void jit_table_free(struct jit_table *table);
