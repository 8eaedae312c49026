// Sampling without perf_event_open. At each tick, every thread that is running is attached to, stopped, read and let
// go again. Between ticks nothing is traced, so signals take their usual course and our death harms no one.
#pragma once

#include "base/string_table.h"
#include "record/made_up.h"
#include "record/target.h"

struct sampled_thread {
    uint32_t tid;
    bool is_attached;  // it has not stopped yet
    uint64_t run_time; // when last sampled
    char name[16];
    // For a process's first thread:
    struct string_table mappings;
    uint64_t mappings_read;
};

struct ptrace_sampler {
    const struct target *target;
    uint64_t interval;
    const struct written_event *event;
    bool has_ticked;
    TABLE(struct sampled_thread) threads;
    uint64_t stops, time_stopped;
    byte_buffer stack;
};

// Whether we may attach to the process, which is not disturbed. 0 stands for a child of ours.
bool ptrace_may_attach(uint32_t pid);

// Appends records as the kernel would write them for the recorder's first event.
void ptrace_sampler_tick(struct ptrace_sampler *sampler, byte_buffer *records);

void ptrace_sampler_free(struct ptrace_sampler *sampler);
