// An event counter counts one event on one thread and its future children, or on whole CPUs.
#pragma once

#include "record/kernel_events.h"

// The kernel reports three numbers for a descriptor: the count, and the nanoseconds for which the event was enabled and
// for which it had a hardware counter.
struct counter_reading {
    uint64_t value, enabled, running;
};

// A zeroed counter is closed.
struct event_counter {
    descriptor_vector descriptors; // the event's, and then the core clocks
    size_t event_count;            // how many of them are the event's
    bool follows_thread;
    struct counter_reading *last; // by descriptor
};

typedef VECTOR(struct counter_reading) counter_reading_vector;

// Opens an adapted event, with `scope` as for event_open(). It counts from the command's exec if the attribute says so,
// and otherwise at once. Returns 0 or an errno, and then the counter is closed.
int counter_open(struct event_counter *counter, struct named_event *event, int scope);

// Like counter_open(), but joins the group of `leader`, an open counter of the same scope. That may be NULL.
int counter_open_in_group(struct event_counter *counter, struct named_event *event, int scope,
                          const struct event_counter *leader);

// Appends what was counted since the last call, as readings that can each be scaled by enabled / running.
void counter_read(struct event_counter *counter, counter_reading_vector *changes);

void counter_close(struct event_counter *counter);
