// Collects what explains a recording's waits: wake-ups, futex calls, and the samples of every thread at every time. A
// waker matters whether or not the user has selected it.
#pragma once

#include "formats/perf/load/loader.h"
#include "formats/perf/scheduler.h"

struct wait_event {
    uint64_t time, position;
    uint32_t tid; // of the thread that it is about
    enum { WAIT_RUNNING, WAIT_WAKEUP, WAIT_FUTEX_ENTRY, WAIT_FUTEX_EXIT } kind;
    union {
        uint64_t weight; // of a sample of running time
        uint64_t futex;  // at an entry, the address on which the thread may wait, or 0
        bool has_failed; // at an exit: the time ran out, or a signal came
        uint32_t waker;  // a tid
    };
    enum cpu_context context; // of a waker
};

typedef VECTOR(struct wait_event) wait_event_vector;

// Fails if the recording lacks the events that the options need.
bool perf_check_wait_events(const struct perf_loader *loader, struct error *error);

// Fills `events`, by thread and then by time. The builder gets their stacks and those of the waits as witnesses, whose
// tags are the records' positions.
void perf_collect_wait_events(struct perf_loader *loader, wait_event_vector *events);
