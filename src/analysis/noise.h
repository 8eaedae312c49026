// Whether a difference between two profiles is more than chance. docs/diff.md has the method.
#pragma once

#include "profile/profile.h"

enum side { BEFORE, AFTER, SIDE_COUNT };

// What one function or stack has in each of the two.
struct amount_pair {
    struct amount sides[SIDE_COUNT];
    bool is_kernel;
};

struct noise {
    struct amount_pair all;
    bool absolute;     // weights are compared, and not shares
    double dispersion; // how much more than sampling most things vary; at least 1
    double stakes;     // the sum of all tests' claims on the chance of a false alarm
};

// Fits the model to all that will be tested.
struct noise noise_of(struct amount_pair all, bool absolute, const struct amount_pair *pairs, size_t count);

bool exceeds_noise(const struct noise *noise, struct amount_pair pair);

// As a part of the whole: the difference of the shares, or of the weights over all the weight before.
double change_of(const struct noise *noise, struct amount_pair pair);
