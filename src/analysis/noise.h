// Tests whether a difference between two profiles is statistically significant. With several repeats on a side, the
// noise is how they vary. With one a side, only the noise of sampling is known. docs/diff.md has the method.
#pragma once

#include "profile/profile.h"

enum side { BEFORE, AFTER, SIDE_COUNT };

static inline enum side other_side(enum side side)
{
    return side == BEFORE ? AFTER : BEFORE;
}

static inline const char *name_of_side(enum side side)
{
    return side == BEFORE ? "before" : "after";
}

// One independent measurement of a side: a recording, a host, or a batch of runs.
struct repeat {
    struct amount all;
    uint32_t runs; // how many recordings or runs it pools; 0 if this number is unused
};

// Says how the two sides were measured.
struct design {
    VECTOR(struct repeat) repeats; // The sides take turns; see side_of_repeat().
    uint32_t repeat_counts[SIDE_COUNT], runs[SIDE_COUNT];
    bool is_paired; // The sides' repeats ran together, two by two, and went on until the result was sure.
};

static inline enum side side_of_repeat(size_t number)
{
    return number % SIDE_COUNT;
}

// Returns whether the noise between runs can be measured.
static inline bool design_has_repeats(const struct design *design)
{
    return design->repeat_counts[BEFORE] > 1 || design->repeat_counts[AFTER] > 1;
}

// The amounts of one function or stack on the two sides, each summed over the side's repeats.
struct amount_pair {
    struct amount sides[SIDE_COUNT];
    struct {
        double squares[SIDE_COUNT], products, last;
    } residuals; // of the repeats; see noise_model_add_repeat()
};

struct noise_model {
    struct amount_pair all;
    const struct design *design;
    bool absolute;       // costs per run are compared, and not shares
    double test_weights; // the sum of all tests' weights in the Bonferroni correction
};

// Starts a model without tests. `all` holds the totals of the two sides, and the design must outlive the model.
struct noise_model noise_model_begin(struct amount_pair all, const struct design *design, bool absolute);

// Counts a pair among those that will be tested, which share one chance of a false alarm.
void noise_model_add_test(struct noise_model *noise, struct amount_pair pair);

// Notes the pair's weight in one repeat. Call it for each repeat in order, once the pair's sides are complete.
void noise_model_add_repeat(const struct noise_model *noise, struct amount_pair *pair, size_t number, uint64_t weight);

bool noise_model_is_significant(const struct noise_model *noise, struct amount_pair pair);

// Returns a pair's change as a fraction: the difference of its shares, or of its costs over the whole cost before.
double noise_model_change(const struct noise_model *noise, struct amount_pair pair);

// Returns how far the true change may lie from that, in the same terms. It is infinite for too few repeats.
double noise_model_margin(const struct noise_model *noise, struct amount_pair pair);

// Returns the pair's mean weight in one run of a side.
double cost_per_run(const struct design *design, struct amount_pair pair, enum side side);
