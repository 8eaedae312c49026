// The kernel's events behind a recording: each of its events, on each CPU, for each thread that was there at the start.
// Threads that start later inherit them.
#pragma once

#include "record/backend.h"
#include "record/perf_event/captures.h"

// Which part of a recorded event a kernel event is.
enum event_role {
    ROLE_WHOLE,
    // These three make up a clock. See clock_pairs.h.
    ROLE_FIRST_CLOCK,
    ROLE_SECOND_CLOCK,
    ROLE_SIDE_BAND,
    // This one reports mappings, names and forks when samples are taken of only some threads, or after a delay.
    ROLE_TASK_CHANGES,
};

struct open_event {
    uint64_t id;
    struct event_descriptor kernel;
    uint32_t event; // its number in the recording
    uint32_t owner; // the thread that it was opened on
    enum event_role role;
    bool lacks_user_chain, has_period; // in the samples that the kernel writes
};

// The owner whose events report one thread on one CPU.
struct event_claim {
    struct claim_key {
        uint32_t tid, cpu, event;
    } key;
    uint32_t owner, clock_owner; // The second is for the samples of a pair of clocks.
    uint64_t whole_pair;         // the id of the oldest second clock that has sampled the thread, or 0
};

// A zeroed one is empty.
struct event_set {
    TABLE(struct open_event) events;
    bool may_overlap; // a thread may have both its own events and inherited ones
    TABLE(struct event_claim) claims;
};

// Opens the back end's events, disabled, connects them to the rings, and notes their ids in `backend->events`. With
// `pairs_clocks`, a first event that is a clock becomes a pair. Returns 0, or an errno and the event that failed. Close
// the set even after a failure.
int event_set_open(struct event_set *set, struct backend *backend, const struct rings *rings,
                   const struct captures *captures, bool pairs_clocks, const struct named_event **failed);

// Starts or stops all events. The second clock of a pair starts only in its turn.
void event_set_switch(const struct event_set *set, bool on);

// Starts only the reports of mappings, names and forks, which must go on during a delay.
void event_set_follow_tasks(const struct event_set *set);

// Calls captures_attach() again for each event that takes samples.
void event_set_attach_captures(const struct event_set *set, const struct backend *backend,
                               const struct captures *captures);

// Returns NULL for an id that is not of this set.
const struct open_event *event_set_find(const struct event_set *set, uint64_t id);

// Whether this record of the thread repeats what another owner's events report. A pair of clocks that can only ever
// repeat another is closed, and its descriptors become -1.
bool event_set_is_duplicate(struct event_set *set, const struct open_event *event, uint32_t tid);

// Forgets who reported an earlier thread with this id.
void event_set_forget_thread(struct event_set *set, const struct backend *backend, const struct rings *rings,
                             uint32_t tid);

void event_set_close(struct event_set *set);
