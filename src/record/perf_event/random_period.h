// The arithmetic of sampling with a period that is drawn at random when a task is born.
//
// A task with the period P is sampled at the ages P, 2P, 3P and so on. P is uniform between a shortest period and the
// recording's mean period. Each sample is weighed by the inverse of how densely its age is sampled over all P, so every
// age from the shortest period on has the right expected weight.
#pragma once

#include <stdint.h>

// The shortest period is this many nanoseconds, doubled once for each level. The kernel allows no less.
enum { SHORTEST_PERIOD = 10000, PERIOD_LEVELS = 16 };

// Returns the period at `fraction` of the range. Its lowest bits hold the level, which its samples need.
uint64_t random_period_at(uint64_t mean_period, unsigned level, double fraction);

// Returns the nanoseconds that the sample at the age `number` × `period` stands for. `number` starts at 1.
double random_period_weight(uint64_t mean_period, uint64_t period, uint64_t number);
