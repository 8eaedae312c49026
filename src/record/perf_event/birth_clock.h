// Sampling short-lived threads and processes. A new task's clock waits a whole period for its first sample, so a task
// that is shorter is never sampled, and a longer one always at the same ages.
//
// While tasks end often, the threads that start them get one more clock, whose period we keep changing. A child keeps
// the period that it finds at its birth. Its samples are weighed as in random_period.h and thinned to the recording's
// rate, and they take the place of the usual clock's.
#pragma once

#include "base/random.h"
#include "record/backend.h"
#include "record/perf_event/rings.h"

// A task that was born during the recording, or that has started one.
struct born_task {
    uint32_t tid, parent;
    uint32_t owner;      // the thread whose birth clock it has, which may be itself; or 0
    uint32_t generation; // `owner` and the counts hold only in this one
    uint32_t birth_samples, usual_samples;
    bool has_ended;
};

// The birth clock of one owner on one CPU.
struct birth_event {
    struct event_descriptor kernel;
    uint32_t owner;
    double fraction; // where in its range the period lies
    bool is_used;    // a task with this period has ended
};

struct birth_clock {
    struct named_event event;
    const struct rings *rings;
    uint64_t mean_period, file_id;
    unsigned lowest_level;
    struct random random;

    TABLE(struct born_task) tasks;
    size_t ended_count;
    int64_t need; // positive while tasks end often enough to be worth the cost

    // The events are closed together, which is the only way to take them from their heirs. That ends a generation.
    VECTOR(struct birth_event) events;
    descriptor_vector anchors;
    uint32_t generation;
    uint64_t opened_at, last_end;
    bool must_close;
    size_t next_unused;

    double recent_time, recent_ends; // of tasks with the clock, which give their mean length
    double owed;                     // the weight that no kept sample stands for yet
    byte_buffer sample;
};

// Fails if the first event cannot have a birth clock. Otherwise free the clock.
bool birth_clock_init(struct birth_clock *clock, const struct backend *backend, const struct rings *rings);

// Learns of a round's new tasks, before its samples.
void birth_clock_note_births(struct birth_clock *clock, const task_change_vector *changes);

// Notes a sample of the usual clock. Returns whether the birth clock stands in for it.
bool birth_clock_replaces(struct birth_clock *clock, uint32_t tid);

// Takes a sample of the birth clock. Returns whether to keep it, and then `kept` is a sample of the first event, which
// lasts until the next call.
bool birth_clock_convert(struct birth_clock *clock, const struct record *record, struct record *kept);

// Learns of the tasks that ended in the round, after its samples. Opens, closes and changes the clocks.
void birth_clock_end_round(struct birth_clock *clock, const task_change_vector *changes);

// Whether the periods should change again soon, which needs short rounds.
bool birth_clock_is_busy(const struct birth_clock *clock, uint64_t now);

void birth_clock_free(struct birth_clock *clock);
