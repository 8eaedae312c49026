// A choice among the timed calls, and the times that threads spent inside those calls.
#pragma once

#include "base/table.h"

enum { WHOLE_PERCENTILE = 1000000 };

// A zeroed one chooses nothing, so that all is kept.
struct call_choice {
    bool is_given;
    bool wants_ordinary;   // the calls that are not slow
    uint64_t duration;     // which a slow call exceeds, unless there is a percentile
    uint32_t percentile;   // of its function's calls, as a part of WHOLE_PERCENTILE; or 0
    const char *functions; // a pattern, or NULL for all that were timed
};

// It holds its start and not its end, which may be the start of the next call.
struct call_window {
    uint64_t end, start;
};

struct thread_windows {
    uint32_t tid;
    VECTOR(struct call_window) windows; // ascending and disjoint
};

// A zeroed one is empty.
typedef TABLE(struct thread_windows) call_windows;

// Adds a call, which must start no earlier than its thread's last. Returns false if it lies within that one.
bool call_windows_add(call_windows *windows, uint32_t tid, uint64_t start, uint64_t end);

// Returns the thread's first window that ends after `time`, or NULL.
const struct call_window *call_window_after(const call_windows *windows, uint32_t tid, uint64_t time);

// NULL windows hold every time.
static inline bool call_windows_hold(const call_windows *windows, uint32_t tid, uint64_t time)
{
    const struct call_window *window = windows ? call_window_after(windows, tid, time) : NULL;
    return !windows || (window && window->start <= time);
}

// Returns the nanoseconds in all the windows.
uint64_t call_windows_time(const call_windows *windows);

void call_windows_free(call_windows *windows);
