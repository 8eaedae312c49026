// Merges the profiles of two sides into one for comparison. The same code has the same frame in all of them, and a
// sample's event says which side it is from.
#pragma once

#include "analysis/noise.h"

// More hosts, periods or runs than this are pooled. Student's t hardly gains from more, and sums are nearer to normal.
enum { MOST_POOLED_REPEATS = 32 };

// A repeat's number must fit in a sample's event.
enum { MOST_REPEATS = UINT16_MAX / SIDE_COUNT };

// The samples of one repeat, in a profile that holds several.
struct sample_group {
    VECTOR(struct sample) samples;
    uint32_t runs; // how many recordings or runs it pools
};

typedef VECTOR(struct sample_group) sample_group_vector;

void sample_groups_free(sample_group_vector *groups);

struct comparison_input {
    const struct profile *profile;
    uint32_t event;             // the one to take, or NONE for all
    sample_group_vector groups; // stand in for the profile's samples; if there are none, the profile is one repeat
};

typedef VECTOR(struct comparison_input) comparison_input_vector;

struct comparison {
    struct profile both; // in the unit of the first profile before
    struct amount_pair all;
    struct design design;
    // The same samples with the number of their repeat as their event. It borrows all its other tables from `both`.
    struct profile by_repeat;
    // Folded stacks do not say how many samples a weight stands for. Where weights look like periods, this is the
    // weight that was taken for one sample; else 0.
    uint64_t guessed_periods[SIDE_COUNT];
};

// Copies what it needs from the inputs, of which each side has at least one, with at most MOST_REPEATS repeats. The
// caller frees the result with comparison_free().
void comparison_build(struct comparison *comparison, const comparison_input_vector inputs[SIDE_COUNT], bool is_paired);
void comparison_free(struct comparison *comparison);
