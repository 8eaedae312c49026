// Runs a command line to its end, without input or output, and measures what it cost.
#pragma once

#include "profile/run_cost.h"
#include "record/counter.h"

#include <signal.h>

// What all runs share. A command starts with as much memory as this process has, so keep that small.
struct run_timer {
    bool uses_shell; // for every command, so that all pay for it alike
    int errors;      // a temporary file with the last command's standard error
    sigset_t awaited, first_mask;
    struct event_list events;
    struct named_event *instructions; // in `events`; NULL if this machine cannot count them
};

enum run_end { RUN_SUCCEEDED, RUN_FAILED, RUN_TIMED_OUT, RUN_INTERRUPTED };

// Returns whether a command line is more than a program and plain words.
bool command_needs_shell(const char *line);

// From here on, the signals that ask this process to end are blocked, and interrupt a run instead. Close the timer even
// after a failure.
bool run_timer_open(struct run_timer *timer, bool uses_shell, struct error *error);
void run_timer_close(struct run_timer *timer);

// Runs the command, and ends it with its descendants if CLOCK_MONOTONIC reaches `deadline`. After RUN_FAILED, the error
// says how the command ended, in words that follow its name.
enum run_end run_timer_run(struct run_timer *timer, const char *line, uint64_t deadline, struct run_cost *cost,
                           struct error *error);

// Returns the end of what the last command wrote to standard error, as a string to free().
char *run_timer_last_errors(const struct run_timer *timer);
