// The timed part of a profile: samples, calls, tracepoints and scheduling. A profile has it only if it was asked for
// and its inputs have times.
//
// Times are nanoseconds on the recording's own clock. Stacks, threads, events and text are numbers in the profile's
// tables. After timeline_sort(), each list ascends by time.
#pragma once

#include "base/vector.h"
#include "profile/call_timing.h"

// One sample of any event, shown or not. An off-CPU sample covers the interval that starts at `time` and lasts
// `weight`.
struct timed_sample {
    uint64_t time, weight; // in its event's unit
    uint32_t stack, thread;
    uint32_t cpu; // or NONE
    uint16_t event;
    uint8_t end;       // enum stack_end
    uint64_t duration; // the time that it stands for, or 0 if nothing tells; set by timeline_find_durations()
};

// One call of the top frame of `stack`. The calls of a hardware trace nest within their thread, a caller comes first,
// and together they are all that the thread did.
//
// Probed calls stand beside the samples instead. Their stack is the function alone, and their thread is the one that
// made the call. Those of goroutines and fibers may overlap without nesting.
struct span {
    uint64_t start, end;
    uint32_t stack, thread;
    uint8_t outcome; // enum call_outcome
    bool is_probed, is_in_goroutine;
};

// A tracepoint's hit.
struct mark {
    uint64_t time;
    uint32_t thread, cpu;
    uint32_t name;   // "sched:sched_switch"
    uint32_t fields; // "prev_comm=cat prev_pid=7 …"
};

enum activity_kind {
    ACTIVITY_RUNNING,
    ACTIVITY_WAITING, // for a CPU: it was woken or preempted
    ACTIVITY_BLOCKED,
    ACTIVITY_INTERRUPT, // these two are a CPU's, and have no thread
    ACTIVITY_SOFT_INTERRUPT,
};

// An interval in which a thread or a CPU was in one state. A thread's intervals do not overlap, and leave gaps where
// its state is unknown. The idle task has none.
struct activity {
    uint64_t start, end;
    uint32_t thread, cpu; // either may be NONE
    uint32_t waker;       // of a blocked thread: the thread that ended this, or NONE
    uint32_t name;        // of an interrupt; or of the one that woke a blocked thread; else 0
    enum activity_kind kind;
};

struct lifetime {
    uint64_t start, end; // 0 for one that lies outside the recording
    uint32_t thread;
};

// How much memory the processes of a heap profile have together, from a time on.
struct resident_size {
    uint64_t time, bytes;
};

struct timeline {
    uint64_t start, end;    // of the recording
    uint64_t wall_start;    // `start` in nanoseconds since 1970, or 0. These three are set even if nothing else is
    uint64_t shortest_span; // Shorter calls were left out.
    VECTOR(struct timed_sample) samples;
    VECTOR(struct span) spans;
    VECTOR(struct mark) marks;
    VECTOR(struct activity) schedule;
    VECTOR(struct lifetime) lifetimes; // at most one for each thread of an input
    VECTOR(struct resident_size) resident;
};

// Widens the timeline to hold another input's times.
void timeline_cover(struct timeline *timeline, uint64_t start, uint64_t end, uint64_t wall_start);

// Frees the lists and leaves them empty. The three times stay.
void timeline_free(struct timeline *timeline);
