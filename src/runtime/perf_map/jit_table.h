// The functions that a JIT compiler has announced in a perf map or a jitdump. Addresses are reused, so the table has a
// version for each time at which the code changed.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/range_map.h"

struct jit_function {
    uint64_t start, size;
    const char *name;
    struct bytes code; // in the jitdump; empty for a map's function, and for one that has moved
    uint64_t position; // of its code in the jitdump, even after a move; 0 if it has none. Unlike `start`, it is unique
    uint64_t time;     // of its load, or 0
};

// The source of the code from a position in the jitdump up to that of the next line.
struct jit_line {
    uint64_t position;
    const char *file; // in the jitdump; NULL if the code has no source
    uint32_t number;
};

// A zeroed table is empty. Threads may share one to which nothing is being added.
struct jit_table {
    VECTOR(struct jit_function) functions;
    VECTOR(struct jit_line) lines; // by position
    struct range_maps ranges;      // to functions
    history versions;
    flat_range_map only_version; // empty until jit_table_finish()
    bool lost_history;           // an address was reused, in a dump whose clock is not the recording's
    uint16_t machine;            // for which a jitdump's code is, as in ELF
    uint64_t dumped_size;        // Positions in a further jitdump count on from here.
    struct arena names;
};

struct perf_map_errors {
    size_t bad_lines, first_bad_line;
};

// Adds the lines of a perf map, and counts the malformed ones. A map has no times, so a later line replaces an earlier
// one. Add maps before jitdumps.
struct perf_map_errors jit_table_add_map(struct jit_table *table, struct bytes text);

// Returns whether any line of a map starts within one of the ranges, which are sorted and disjoint.
bool perf_map_touches(struct bytes text, const struct range *ranges, size_t count);

// Adds the records of a jitdump, whose bytes must outlive the table. `monotonic` says that samples are stamped with
// CLOCK_MONOTONIC, as jitdumps are. Returns NULL, or a description of the damage after adding what it could.
const char *jit_table_add_dump(struct jit_table *table, struct bytes dump, bool monotonic);

// A jitdump's first record starts here, in every version so far.
enum { JITDUMP_HEADER_SIZE = 40 };

// Adds records of a jitdump that a process on this machine is still writing, without their times. The table copies what
// it needs. Returns how many of the bytes were whole records.
size_t jit_table_add_records(struct jit_table *table, struct bytes records);

// Speeds up lookups. Nothing may be added afterwards.
void jit_table_finish(struct jit_table *table);

// The version that holds all that has been added.
#define LATEST_JIT_VERSION NONE

// Returns the version for a time. That is LATEST_JIT_VERSION only if the table is the same at all times.
static inline uint32_t jit_table_version_at(const struct jit_table *table, uint64_t time)
{
    bool changes = table->versions.count && vector_last(&table->versions)->time;
    return changes ? history_at(&table->versions, time, EMPTY_RANGE_MAP) : LATEST_JIT_VERSION;
}

// Returns the index in `functions` of the function at an address, or NONE.
uint32_t jit_table_find(const struct jit_table *table, uint32_t version, uint64_t address);

// Returns the source of the instruction at a position in the jitdump, or zeros.
struct jit_line jit_table_line_at(const struct jit_table *table, uint64_t position);

void jit_table_free(struct jit_table *table);
