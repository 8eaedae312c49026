// Judges a profile's quality by time. One wait can outweigh all other samples together, so counts of samples mislead.
#pragma once

#include "analysis/subset.h"

// Returns whether the shown events include times off the CPU, and weights are nanoseconds.
bool is_weighed_with_waits(const struct profile *profile);

// Returns a view of the profile whose counts of samples are microseconds. All weights must be nanoseconds. The caller
// frees it with profile_subset_free().
struct profile profile_counting_microseconds(const struct profile *profile);
