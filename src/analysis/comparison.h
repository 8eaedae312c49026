// Merges two profiles into one for comparison. The same code has the same frame in both, and a sample's event says
// which side it is from.
#pragma once

#include "analysis/noise.h"

struct comparison_input {
    const struct profile *profile;
    uint32_t event; // the one to take, or NONE for all
};

struct comparison {
    struct profile both; // in the unit of the profile before
    struct amount_pair all;
    // Folded stacks do not say how many samples a weight stands for. Where weights look like periods, this is the
    // weight that was taken for one sample; else 0.
    uint64_t guessed_periods[SIDE_COUNT];
};

// Copies what it needs from the inputs. The caller frees the result with comparison_free().
void comparison_build(struct comparison *comparison, const struct comparison_input inputs[SIDE_COUNT]);
void comparison_free(struct comparison *comparison);
