// Follows waits to the threads that ended them. Above a blocked stack go a marker such as [woken by writer], and what
// that thread did meanwhile. Where it was blocked too, its own waker follows.
#pragma once

#include "profile/profile.h"

// A marker's name is one of these, a name, and a closing bracket.
#define WAKER_PREFIX "[woken by "
#define LOCK_PREFIX "[lock "

// One time off the CPU. Stacks and frames are the profile's.
struct thread_wait {
    uint64_t end, start;
    uint64_t woken; // from when it waited only for a CPU; `end` if that is not known
    uint32_t pid, tid, cpu;
    uint32_t stack;
    uint32_t lock;                                // the marker of the futex on which it waited, or NONE
    uint32_t waker_marker;                        // or NONE if no wake-up was recorded
    uint32_t waker;                               // a tid, or NONE if no thread woke it
    uint32_t waking_stack;                        // the waker's at that moment, or EMPTY_STACK
    uint64_t waker_known_from, waker_known_until; // from its birth until the wake-up, or until its events ended
    uint8_t stack_end;                            // enum stack_end
    bool lock_has_name;
};

struct running_sample {
    uint64_t time, weight;
    uint32_t stack;
};

// Both lists ascend by time. Between its waits the thread ran.
struct thread_history {
    uint32_t tid;
    VECTOR(struct thread_wait) waits;
    VECTOR(struct running_sample) samples;
};

typedef TABLE(struct thread_history) thread_histories;

void thread_histories_free(thread_histories *histories);

// The part of a wait that the user has selected.
struct chosen_wait {
    const struct thread_wait *wait;
    uint64_t start, end;
    uint32_t thread; // the profile's
};

typedef VECTOR(struct chosen_wait) chosen_waits;

// Where the waits are added: to the samples of this event, and perhaps to the timeline.
struct wait_output {
    struct profile *profile;
    uint16_t event;
    bool keeps_times;
};

// Adds each wait in pieces, one for each thing that its wakers did. The pieces add up to the wait. Returns
// false if there would have been too many, so that the longest waits were divided by sampling.
bool add_waits_with_wakers(struct wait_output output, const chosen_waits *waits, const thread_histories *histories);

// Adds each wait for a futex whole: under the lock's marker, the waker's marker, and the stack that released it.
void add_waits_with_locks(struct wait_output output, const chosen_waits *waits);
