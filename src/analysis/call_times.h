// Each function's calls and how long they took, from a hardware trace.
#pragma once

#include "analysis/filter.h"
#include "analysis/totals.h"

// Times are in nanoseconds. The four durations are of the finished calls, and 0 if there are none.
struct call_row {
    const char *name, *module; // printable
    uint64_t calls, finished_calls;
    uint64_t self_instructions, total_instructions, self_time, total_time;
    uint64_t least, median, percentile_99, most;
};

struct call_times {
    VECTOR(struct call_row) rows; // heaviest first
    struct totals totals;
};

// Free it even if choosing fails.
void call_times_build(struct call_times *times, const struct profile *profile);

// Durations are known by function and not by stack, so here a filter's patterns choose rows.
bool call_times_choose(struct call_times *times, const struct filter *filter, struct error *error);

void call_times_free(struct call_times *times);
