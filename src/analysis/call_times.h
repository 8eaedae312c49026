// Builds the table of `perflame calls`: for each function, its totals from the profile's stacks and the summary of its
// calls from the profile's call timing.
#pragma once

#include "analysis/filter.h"
#include "analysis/totals.h"

// Times are in nanoseconds. The strings belong to the call_times.
struct call_row {
    const char *name, *module; // printable
    struct call_summary summary;
    uint64_t self_instructions, total_instructions, self_time, total_time;
    const struct probed_totals *probed; // the profile's, or NULL for a hardware trace
};

struct call_times {
    VECTOR(struct call_row) rows; // heaviest first
    struct totals totals;
};

// Makes a row for each function that was probed, or else for each that is in a stack. Free the table with
// call_times_free().
void call_times_build(struct call_times *times, const struct profile *profile);

// Keeps the rows whose names pass the filter. Durations are known by function and not by stack, so patterns choose rows
// here. Fails if the filter does, and the table must still be freed.
bool call_times_choose(struct call_times *times, const struct filter *filter, struct error *error);

void call_times_free(struct call_times *times);
