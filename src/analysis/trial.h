// A trial is two commands that were run in pairs under one recording. This module judges its runs, and sorts the
// recording's samples by run.
#pragma once

#include "analysis/gate.h"
#include "analysis/sequential_test.h"
#include "profile/run_cost.h"

// The thread name of the process that starts the runs. Its samples belong to neither command.
#define TRIAL_RUNNER_NAME "perflame-runner"

struct run_pair {
    struct run_cost sides[SIDE_COUNT];
};

// The pairs are in the order in which they ran. Free them with vector_free().
typedef VECTOR(struct run_pair) run_pair_vector;

struct metric_change {
    bool is_measured; // in every run; the rest is zero otherwise
    double means[SIDE_COUNT];
    struct interval change; // within a pair, as a fraction: 0.05 is 5% more
};

struct trial_result {
    size_t pair_count;
    double gate; // the slowdown that is allowed, as a fraction
    struct metric_change metrics[METRIC_COUNT];
    enum metric judged; // the unqueued time if that is measured, else the wall time
    enum verdict verdict;
    double resolution; // about the least slowdown that these runs would have called slower; may be infinite
};

// Judges at least one pair. The verdict holds whenever the runs were stopped, and for whatever reason.
struct trial_result trial_judge(const run_pair_vector *pairs, double gate);

// Returns whether there is a verdict, and for a slowdown also enough samples at this frequency to name its cause.
bool trial_is_complete(const struct trial_result *result, uint64_t frequency);

// Appends one side's samples from the recording's timeline, as repeats that each pool consecutive runs. Both sides are
// pooled alike. Samples between the runs are left out.
void trial_split(sample_group_vector *groups, const run_pair_vector *pairs, const struct profile *recording,
                 enum side side);
