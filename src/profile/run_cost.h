// What one run of a command cost, with all the processes that it waited for.
#pragma once

#include <stdint.h>

enum metric {
    METRIC_WALL_TIME, // in nanoseconds, like the next two
    // The wall time without the time in run queues, which is what other programs add to it. It is 0 if several threads
    // or processes did the work, because those also wait for each other.
    METRIC_UNQUEUED_TIME,
    METRIC_CPU_TIME,
    METRIC_PEAK_MEMORY,  // the resident bytes of the largest process
    METRIC_INSTRUCTIONS, // in user space; 0 where there is no counter
    METRIC_COUNT
};

struct run_cost {
    uint64_t start; // on CLOCK_MONOTONIC, which the recorder's samples have too
    uint64_t of[METRIC_COUNT];
};
