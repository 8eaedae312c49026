// Counts events on a target, for `perflame stat`: once, at intervals, or as the mean of several runs.
#pragma once

#include "record/counter.h"
#include "record/logger.h"

enum count_state { COUNTED, NOT_SUPPORTED, NOT_PERMITTED, NOT_COUNTED };

// One event's result.
struct event_count {
    const char *name;
    uint32_t type;
    uint64_t config;
    enum count_state state;
    const char *unit;   // as the PMU gives it, or NULL
    bool is_fractional; // the PMU gives a scale, which has been applied
    double value;       // scaled to the whole time; nanoseconds for a clock
    double running;     // the share of the time in which it had a counter
    double spread;      // over several runs: the standard error of the mean
};

// The results of one interval, or of all runs.
struct event_counts {
    VECTOR(struct event_count) events;
    double seconds, seconds_spread;
    double ends_at; // for an interval: seconds from the start
    unsigned runs;
};

struct count_options {
    struct target_options target;
    string_vector events;
    uint64_t interval; // in nanoseconds, or 0
    unsigned runs;     // 0 counts as 1
    struct logger logger;
    // This gets the counts of each interval, or else the totals once. They last only for the call.
    void (*show)(void *context, const struct event_counts *counts);
    void *context;
};

// Adds what one descriptor has counted to `count`, and its times to `sum`. A multiplexed counter is scaled up.
void event_count_add(struct event_count *count, struct counter_reading change, struct counter_reading *sum);

// Counts, and gives the results to `show`. `exit_status` becomes the command's, or 0; after a failure it is 126 or 127
// if the command could not be run, and otherwise 0.
bool count_events(const struct count_options *options, int *exit_status, struct error *error);
