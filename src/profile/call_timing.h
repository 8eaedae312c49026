// Counts the calls of each function and keeps a histogram of their durations. Any source of entry and exit events can
// feed it. The source numbers the functions, pairs each exit with its entry, and gives durations in nanoseconds.
#pragma once

#include "base/table.h"

// How much of a call was seen.
enum call_outcome {
    CALL_FINISHED,
    CALL_UNWOUND, // An exception, a panic or a longjmp ended it.
    // The durations of the rest are unknown.
    CALL_OPEN_AT_START,
    CALL_OPEN_AT_END,
    CALL_ABANDONED, // Its frame was used again, and nothing showed when it had been left.
    CALL_LOST,      // Events were lost while it ran.
    CALL_OUTCOME_COUNT
};

// Whether both ends of the call were seen. Only such calls count in percentiles.
static inline bool call_is_whole(enum call_outcome outcome)
{
    return outcome <= CALL_UNWOUND;
}

// Returns a phrase such as "open at the end".
const char *call_outcome_phrase(enum call_outcome outcome);

// The finished calls of one function that took about equally long. Durations below 256 ns have a bucket each, and
// longer ones share a bucket only if they differ by less than 1%.
struct duration_bucket {
    uint64_t rank; // a longer duration never has a lower rank
    uint64_t count, sum, least, most;
};

struct function_calls {
    uint64_t count;
    TABLE(struct duration_bucket) durations;
};

// Indexed by function. An item is NULL until its function is called, and belongs to the vector. A zeroed vector is
// empty. Only one thread may use it at a time.
typedef VECTOR(struct function_calls *) call_timing;

// The four durations are those of the finished calls, and are 0 if there are none.
struct call_summary {
    uint64_t calls, finished_calls;
    uint64_t least, median, percentile_99, most;
};

// Returns a function's item, which is created on first use.
static inline struct function_calls *call_timing_of(call_timing *timing, uint32_t function)
{
    while (timing->count <= function)
        vector_push(timing, NULL);
    if (!timing->items[function])
        timing->items[function] = allocate(1, sizeof(struct function_calls));
    return timing->items[function];
}

// Counts a call. One that never exits adds nothing to the histogram.
static inline void call_timing_enter(call_timing *timing, uint32_t function)
{
    call_timing_of(timing, function)->count++;
}

// Adds the duration of a call that call_timing_enter() has counted.
void call_timing_exit(call_timing *timing, uint32_t function, uint64_t duration);

// Adds the calls of a function from another call_timing, which may number its functions differently.
void call_timing_merge(call_timing *timing, uint32_t function, const struct function_calls *more);

// Returns zeros for a function that was never called. A percentile is accurate to the width of its bucket.
struct call_summary call_timing_summarize(const call_timing *timing, uint32_t function);

// Counts a function's finished calls by the powers of two: item N has those from 2^N ns up to twice that, and item 0
// also those of no duration.
void call_timing_histogram(const call_timing *timing, uint32_t function, uint64_t counts[64]);

void call_timing_free(call_timing *timing);
