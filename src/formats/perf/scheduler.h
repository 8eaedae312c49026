// Collects what switch records and the tracepoints of the scheduler and of interrupts say, as one list of events.
#pragma once

#include "base/string_table.h"
#include "formats/perf/sample.h"
#include "formats/perf/thread_ids.h"

// Events of the same time are taken in this order.
enum scheduler_kind {
    SCHEDULER_FORK,
    SCHEDULER_SEEN, // the thread ran: its first record
    SCHEDULER_WAKE_NEW,
    SCHEDULER_WAKING, // in the waker's context
    SCHEDULER_WOKEN,  // perhaps in another CPU's
    SCHEDULER_EXIT,
    SCHEDULER_OUT,
    SCHEDULER_IN,
    SCHEDULER_INTERRUPT_END,
    SCHEDULER_INTERRUPT,
};

enum cpu_context { IN_THREAD, IN_SOFT_INTERRUPT, IN_INTERRUPT };

// Takes a tracepoint's common_flags.
enum cpu_context cpu_context_of(uint64_t flags);

// Takes sched_switch's prev_state. A thread that leaves a CPU in such a state was preempted.
bool state_is_runnable(uint64_t state);

struct scheduler_event {
    uint64_t time;
    uint32_t tid, cpu;
    uint32_t other;  // the waker's tid; or an interrupt's name, in `names`
    uint8_t kind;    // enum scheduler_kind
    uint8_t context; // enum cpu_context: of a waker, or an interrupt's own
    bool is_record;  // It is from a switch record, not from a tracepoint.
    bool preempted : 1;
    bool has_global_tid : 1; // until scheduler_finish(); see thread_ids.h
};

// A thread that was recorded, unlike one that a tracepoint merely mentions.
struct scheduled_thread {
    uint32_t tid, pid;
    uint32_t first_cpu;
    uint64_t first_seen; // when it was first seen running, or 0
};

// A zeroed one is ready for scheduler_scan().
struct scheduler {
    VECTOR(struct scheduler_event) events;
    TABLE(struct scheduled_thread) threads;
    struct string_table names;
    struct thread_ids ids;
    VECTOR(struct scheduler_layout) layouts; // by event
    bool has_switches, has_switch_records, has_waking;
};

// Adds the events that a record tells of, if any. Records may come in any order.
void scheduler_scan(struct scheduler *scheduler, const struct perf_header *header, const struct record *record);

// Sorts the events by time, after the last record.
void scheduler_finish(struct scheduler *scheduler);

void scheduler_free(struct scheduler *scheduler);
