// Tests whether a difference between two profiles is statistically significant. docs/diff.md has the method.
#pragma once

#include "profile/profile.h"

enum side { BEFORE, AFTER, SIDE_COUNT };

// The amounts of one function or stack in the two profiles.
struct amount_pair {
    struct amount sides[SIDE_COUNT];
    bool is_kernel;
};

struct noise_model {
    struct amount_pair all;
    bool absolute;       // weights are compared, and not shares
    double dispersion;   // how much more than sampling most things vary; at least 1
    double test_weights; // the sum of all tests' weights in the Bonferroni correction
};

// Fits the model to all the pairs that will be tested. `all` holds the totals of the two profiles.
struct noise_model noise_model_fit(struct amount_pair all, bool absolute, const struct amount_pair *pairs,
                                   size_t count);

bool noise_model_is_significant(const struct noise_model *noise, struct amount_pair pair);

// Returns a pair's change as a fraction: the difference of its shares, or of its weights over the whole weight before.
double noise_model_change(const struct noise_model *noise, struct amount_pair pair);
