// Finds the profile's thread for a thread of a recording, and tells whether the user wants it.
#pragma once

#include "builder/context.h"

// A thread under one of its names.
struct thread_key {
    uint32_t pid, tid;
    uint32_t comm, process_comm; // numbers of comm intervals, or NONE
};

struct thread_key thread_key_at(const struct tasks *tasks, uint32_t pid, uint32_t tid, uint64_t moment);

// Whether the options select the thread.
bool thread_is_selected(const struct builder_context *context, struct thread_key key);

// Whether the options select what a thread does at this time on this CPU, which may be NONE.
static inline bool time_is_selected(const struct builder_context *context, uint32_t tid, uint64_t time, uint32_t cpu)
{
    const number_ranges *cpus = &context->options->selection.cpus;
    return time >= context->times.first && time <= context->times.last && (!cpus->count || ranges_hold(cpus, cpu)) &&
           call_windows_hold(context->options->selection.windows, tid, time);
}

// Adds the thread to the profile, unless it is there, and returns its number. Only one thread may call this at a time.
uint32_t thread_intern(const struct builder_context *context, struct thread_key key);
