// What a profile knows of the functions that probes have timed, beside the durations in its call timing. Times are
// nanoseconds on the wall clock, and only whole calls have any.
#pragma once

#include "profile/call_timing.h"

enum { SLOWEST_CALLS = 5 };

struct slow_call {
    uint64_t duration, start;
    uint32_t thread;
};

struct probed_totals {
    uint32_t name, module; // strings of the profile
    uint64_t outcomes[CALL_OUTCOME_COUNT];
    uint64_t self_time, total_time; // The first is without the calls of other traced functions.
    bool was_stopped;               // for its cost
    unsigned slowest_count;
    struct slow_call slowest[SLOWEST_CALLS]; // the slowest first
};

// A zeroed one describes a profile without probes.
struct probed_calls {
    TABLE(struct probed_totals) functions;
    uint64_t cost; // of one hit, or 0 if it is unknown
};

// Keeps the call if it is among the slowest.
static inline void probed_totals_note_call(struct probed_totals *totals, struct slow_call call)
{
    unsigned place = totals->slowest_count;
    totals->slowest_count = MIN(place + 1, SLOWEST_CALLS);
    for (; place > 0 && totals->slowest[place - 1].duration < call.duration; place--)
        if (place < SLOWEST_CALLS)
            totals->slowest[place] = totals->slowest[place - 1];
    if (place < SLOWEST_CALLS)
        totals->slowest[place] = call;
}
