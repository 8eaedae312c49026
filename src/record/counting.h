// Counting events.
#pragma once

#include "record/kernel_events.h"
#include "record/voice.h"

enum count_state { COUNTED, NOT_SUPPORTED, NOT_PERMITTED, NOT_COUNTED };

struct count {
    const char *name;
    uint32_t type;
    uint64_t config;
    enum count_state state;
    double value;   // scaled to the whole time; nanoseconds for a clock
    double running; // the share of the time in which it had a counter
    double spread;  // over several runs: the standard error of the mean
};

struct counts {
    VECTOR(struct count) events;
    double seconds, seconds_spread;
    double ends_at; // for an interval: seconds from the start
    unsigned runs;
};

struct count_options {
    struct target_options target;
    string_vector events;
    uint64_t interval; // in nanoseconds, or 0
    unsigned runs;     // 0 counts as 1
    struct voice voice;
    // Gets the counts of each interval, or else once those of the whole.
    void (*show)(void *context, const struct counts *counts);
    void *context;
};

// What the kernel reports of one counter.
struct reading {
    uint64_t value, enabled, running;
};

// Adds what happened between two readings. A counter that had to take turns with others is scaled up.
void count_add(struct count *count, struct reading before, struct reading after, struct reading *sum);

bool count_events(const struct count_options *options, int *exit_status, struct error *error);
