// Sums a heap profile by thread and stack in four measures at once, as pprof's heap profiles have them.
#pragma once

#include "profile/heap.h"
#include "profile/profile.h"

enum heap_total { TOTAL_ALLOCATIONS, TOTAL_ALLOCATED, TOTAL_HELD_BLOCKS, TOTAL_HELD, HEAP_TOTAL_COUNT };

struct heap_row {
    struct heap_row_key {
        uint32_t thread, stack;
    } key;
    uint64_t totals[HEAP_TOTAL_COUNT];
};

struct heap_totals {
    VECTOR(struct heap_row) rows; // in an order that depends only on their content
    enum heap_total shown;        // the one that is the profile's weight
};

// Returns false, with no rows, unless the profile shows a heap measure and was read with HEAP_TOTALS throughout. The
// caller frees the rows.
bool heap_totals_build(struct heap_totals *totals, const struct profile *profile);
