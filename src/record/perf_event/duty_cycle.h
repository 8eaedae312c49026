// Spaces out work that interrupts the target, so that it takes only a part of the time.
#pragma once

#include "base/memory.h"

// A zeroed one allows work at once. Times are in nanoseconds.
struct duty_cycle {
    uint64_t usual_cost, resting_until;
};

// Notes work that began at `start` and took `cost` of CPU time. That includes any wait for a CPU that the host has
// taken away. A rest in proportion to such a wait would freeze the clocks' periods, so a higher cost is believed step
// by step.
static inline void duty_cycle_rest(struct duty_cycle *cycle, uint64_t start, uint64_t cost, uint64_t divisor)
{
    enum { LEAST_STEP = 100000 };
    cycle->usual_cost = MIN(cost, 2 * cycle->usual_cost + LEAST_STEP);
    cycle->resting_until = start + cycle->usual_cost * divisor;
}
