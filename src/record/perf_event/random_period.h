// The arithmetic of sampling with a period that is drawn at random when a task is born.
//
// A task with the period P is sampled at the ages P, 2P, 3P and so on. P is uniform between a shortest period and the
// recording's mean period. Each sample is weighed by the inverse of how densely its age is sampled over all P, so every
// age from the shortest period on has the right expected weight.
#pragma once

#include <stdint.h>

// In nanoseconds. The kernel allows no less.
enum { SHORTEST_PERIOD = 10000 };

// The shortest is at most half of the longest.
struct period_range {
    uint64_t shortest, longest;
};

// Returns the period at `fraction` of the range.
uint64_t random_period_at(struct period_range range, double fraction);

// Returns the nanoseconds that a sample at this age stands for. Where a timer fires late, a kernel may give one sample
// a multiple of the period.
double random_period_weight(struct period_range range, uint64_t period, uint64_t age);
