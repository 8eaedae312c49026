// A back end is a source of samples. The recorder uses the first one in its table whose probe succeeds.
#pragma once

#include "record/kernel_events.h"
#include "record/pipeline.h"

// What the recorder shares with its back end.
struct backend {
    const struct record_options *options;
    struct target *target;
    struct tracer *tracer;
    struct cpu_account *account;
    struct tracing *tracing; // NULL without --trace

    // The probe fills these in, and the recorder frees the list and the events.
    enum event_access access;
    struct event_list list;
    struct written_event *events; // one for each event of the list
    void *state;
    uint64_t described_until; // The pipeline knows all mappings and tasks up to this time, unless there is `describe`.
};

enum backend_probe {
    BACKEND_READY,
    BACKEND_UNAVAILABLE, // another back end may serve; the error says why this one cannot
    BACKEND_FAILED,
};

struct backend_type {
    // Prepares to sample the target. `stop` must follow, whatever the result. When this is a later back end, the error
    // comes in holding the reason why the earlier one was unavailable.
    enum backend_probe (*probe)(struct backend *backend, struct error *error);
    // Begins to sample running processes. A command is sampled from its exec on.
    void (*start)(struct backend *backend);
    // Waits for one round and gives its records to the pipeline. Returns false when the recording is over.
    bool (*poll)(struct backend *backend, struct record_pipeline *pipeline);
    // Leaves the target alone from here on, and frees `state`.
    void (*stop)(struct backend *backend);
    // Gives the pipeline a thread's name and mappings as they are now. It is NULL if the kernel reports those.
    void (*describe)(struct backend *backend, struct record_pipeline *pipeline, uint32_t pid, uint32_t tid,
                     uint64_t time);
};

extern const struct backend_type dump_backend, perf_event_backend, ptrace_backend;
