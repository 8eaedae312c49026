// The link between long work and its caller: the work reports how far it is, and the caller may cancel it.
#pragma once

#include "base/error.h"

// Either callback may be NULL. Both are called often and from any thread.
struct progress {
    // `total` is 0 if it is unknown. A NULL stage asks the caller to erase its display, as output is about to follow.
    void (*update)(void *context, const char *stage, uint64_t done, uint64_t total);
    void *context;
    // Once this has returned true, it must keep doing so.
    bool (*is_cancelled)(void *context);
};

static inline bool progress_is_cancelled(const struct progress *progress)
{
    return progress->is_cancelled && progress->is_cancelled(progress->context);
}

// Reports a step, and returns false if the work is cancelled. A loop then ends and a work item of parallel_for() skips
// its work. The results are incomplete from then on, so call progress_check() before anything relies on them.
static inline bool progress_report(const struct progress *progress, const char *stage, uint64_t done, uint64_t total)
{
    if (progress->update)
        progress->update(progress->context, stage, done, total);
    return !progress_is_cancelled(progress);
}

// Fails with ERROR_CANCELLED if the work is cancelled.
static inline bool progress_check(const struct progress *progress, struct error *error)
{
    return !progress_is_cancelled(progress) || fail_as(error, ERROR_CANCELLED, "it was cancelled");
}

// Call this before blocking on a descriptor. It returns false if the work is cancelled before there is input.
bool progress_await_input(const struct progress *progress, int descriptor);
