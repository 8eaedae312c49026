// Sampling short-lived threads and processes. A new task's clock waits a whole period for its first sample, so a task
// that is shorter is never sampled, and a longer one always at the same ages.
//
// While tasks end often, the threads that start them become owners of one more clock, whose period we keep changing.
// A child keeps the period that it finds at its birth. Its samples are weighed as in random_period.h and thinned to the
// recording's rate, and they take the place of the usual clock's. The period of an owner that has ended can no longer
// change, so one of its descendants then gets a clock of its own.
//
// No period changes while the recorder is held up. The short tasks of such a time would all be sampled at the same
// ages, so they are passed over, and their time is drawn as [not sampled]. See first_burst.h for other such tasks.
#pragma once

#include "base/random.h"
#include "record/backend.h"
#include "record/cpu_account.h"
#include "record/perf_event/captures.h"
#include "record/perf_event/duty_cycle.h"
#include "record/perf_event/first_burst.h"

// A task that was born during the recording, or that has started one. Clocks are known by their first event's id.
struct born_task {
    uint32_t tid, parent;
    uint64_t own_clock;            // that it owns, or 0
    uint64_t clock;                // that samples it, or 0
    uint64_t shortest_period, age; // of that clock, and as its last sample showed
    uint64_t born_at;              // or 0 if that was before the recording
    uint32_t birth_samples, usual_samples;
    bool has_ended, is_passed_over;
    bool may_lack_clock; // until that has taken a sample of it
    struct burst_task in_burst;
};

// An owner's clock on one CPU.
struct birth_event {
    struct event_descriptor kernel;
    double fraction; // where in its range the period lies
    bool is_stale;   // The period is to be drawn again.
};

// One owner's clock. Its events are closed together, which is the only way to take them from its descendants.
struct owned_clock {
    uint64_t first_id, last_id; // of its events
    uint64_t opened_at;
    uint64_t shortest_period, earlier_shortest_period, range_changed_at;
    uint32_t owner, living_heirs;
    bool has_had_heir, owner_has_ended, must_close;
    int anchor;
    VECTOR(struct birth_event) events;
};

struct birth_clock {
    struct named_event event;
    const struct rings *rings;
    const struct captures *captures;
    struct cpu_account *account; // of the present round
    uint64_t mean_period, least_period, file_id;
    uint32_t largest_copy;
    struct random random;

    TABLE(struct born_task) tasks;
    size_t ended_count;
    int64_t need; // positive while tasks end often enough to be worth the cost
    struct first_burst first_burst;

    VECTOR(struct owned_clock) clocks; // by id
    uint64_t last_activity, next_draw;
    struct duty_cycle opening;

    double recent_time, recent_ends; // of tasks with a clock, which give their mean length
    double owed;                     // the weight that no kept sample stands for yet
    byte_buffer sample;
};

// Returns false if the first event cannot have a birth clock. Free the clock in either case.
bool birth_clock_init(struct birth_clock *clock, const struct backend *backend, const struct rings *rings,
                      const struct captures *captures);

// Learns of a round's new tasks, before its samples. The time of tasks that are passed over goes to the account, and
// none is passed over if the account is off.
void birth_clock_begin_round(struct birth_clock *clock, const task_change_vector *changes, struct cpu_account *account,
                             bool is_late);

// Notes a sample of the usual clock. Returns whether to drop it, mostly because the birth clock stands in for it.
bool birth_clock_replaces(struct birth_clock *clock, const struct record *record);

// Takes a sample of the birth clock. Returns whether to keep it, and then `kept` is a sample of the first event, which
// lasts until the next call.
bool birth_clock_convert(struct birth_clock *clock, const struct record *record, struct record *kept);

// Tells the clock that a sample of its has outgrown its stack copy. Copies start small, because samples come in bursts.
void birth_clock_enlarge_copies(struct birth_clock *clock);

// Learns of the tasks that ended in the round, after its samples. Opens, closes and changes the clocks.
void birth_clock_end_round(struct birth_clock *clock, const task_change_vector *changes);

// Returns the nanoseconds until a round should change the periods, or UINT64_MAX if that is not urgent.
uint64_t birth_clock_patience(const struct birth_clock *clock, uint64_t now);

// Applies a change of the captures to the open clocks.
void birth_clock_attach_captures(const struct birth_clock *clock);

void birth_clock_free(struct birth_clock *clock);
