// What a caller asks of the Intel PT decoder. Times are nanoseconds in the recording's clock.
#pragma once

#include "base/progress.h"
#include "profile/call_windows.h"
#include "pt/itrace.h"

struct pt_request {
    struct pt_sampling sampling;
    bool counts_traced, counts_untraced; // whether time with tracing on, and time with it off, is counted
    bool weighs_instructions;            // a sample of time then weighs the instructions since the previous sample
    bool times_calls, keeps_timeline;
    uint64_t min_duration;          // shorter calls are left out of the timeline
    uint64_t first_time, last_time; // the wanted range, inclusive
    const call_windows *windows;    // of the wanted calls; NULL for all times
    // Returns the result's number for a thread at this moment, or NONE to leave out what the thread does next. Calls
    // never overlap, but may come from any thread.
    uint32_t (*choose_thread)(void *context, uint32_t pid, uint32_t tid, uint32_t cpu, uint64_t moment);
    void *context;
    unsigned jobs;
    const struct progress *progress;
};
