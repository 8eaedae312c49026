// Keeps the call stack of each traced thread, and adds up the time, instructions and calls under it. Together with
// transfers.c and sampler.c, which work on its calls directly, it is the state of the replay.
//
// Gaps in the trace split a thread into trace spans. A trace span may begin deep in a stack, and learns its outer
// frames only when it returns to them. It therefore has a call tree of its own, which can grow at the root, and which
// is merged into the result when the trace span ends. A `struct span` is something else: one call in the timeline.
#pragma once

#include "pt/code.h"
#include "pt/request.h"
#include "pt/result.h"

enum call_flag {
    CALL_COUNTED = 1 << 0,         // its entry was seen, within the wanted threads and times
    CALL_INNER = 1 << 1,           // it stays in its function, and so has no frame of its own
    CALL_FAR = 1 << 2,             // a system call or an interrupt
    CALL_UNTRACED_CALLER = 1 << 3, // a signal handler, or a call from code that is not traced
    CALL_RETURNED = 1 << 4,        // it has returned into untraced code, which has yet to resume the thread
    CALL_DETACHED = 1 << 5,        // frames between it and its caller are missing
};

// An entry of a thread's stack.
struct open_call {
    uint64_t return_address; // 0 if unknown
    uint32_t node;           // when sampling, the node of its call site, or NONE until that is needed
    uint32_t flags;
    struct pt_place place;         // where it is now, which after a jump need not be the function that was called
    uint32_t function, first_node; // at its entry
    uint64_t start, start_clock;   // the thread's `time` and `clock` at its entry
    uint64_t landing;              // where its last setjmp returns to
};

// A node of a trace span's call tree.
struct call_node {
    struct call_node_key {
        uint32_t caller; // NONE for a root
        uint32_t frame;  // a function, or when sampling a location
    } key;
    struct amount amount;
};

_Static_assert(sizeof(struct call_node_key) == 2 * sizeof(uint32_t), "a hash key has no padding");

// A node that stands for all the unknown outer frames. `frame` is NONE until the innermost of them becomes known.
struct span_root {
    uint32_t node, frame;
};

struct traced_thread {
    uint32_t pid, tid, cpu;
    uint32_t number;               // the result's thread, or NONE
    bool is_chosen;                // the request wants what it does now
    bool has_run, is_new, is_copy; // a new thread starts with an empty stack, and a copy with its parent's
    enum { THREAD_PAUSED, THREAD_RUNNING, THREAD_IN_GAP } state;
    uint64_t time;                    // of its last step
    uint64_t clock;                   // the sum of the time that the request counts
    uint64_t resumes_at;              // see STEP_PAUSE
    uint64_t until_sample, unsampled; // the rest of the period, and the instructions since the last sample

    // The current trace span.
    VECTOR(struct open_call) calls;
    uint64_t start;
    bool is_complete; // the stack reaches the thread's first function
    TABLE(struct call_node) nodes;
    VECTOR(struct span_root) roots; // the last is the outermost
    // Until the trace span ends, these hold nodes in place of stacks.
    VECTOR(struct sample) samples; // amounts from before the thread's number changed
    VECTOR(struct timed_sample) timed_samples;
    VECTOR(struct span) spans;
};

struct traced_thread_entry {
    uint32_t tid;
    struct traced_thread *thread;
};

// Set the first four members and zero the rest. The pointers are borrowed.
struct thread_stacks {
    struct traced_code *code;
    const struct pt_request *request;
    struct pt_result *result;
    bool samples_locations; // frames are locations, and not whole functions
    TABLE(struct traced_thread_entry) threads;
    index_vector function_locations; // a cache for thread_stacks_location()
    size_t span_count, timed_count;  // the timeline's spans and samples so far
};

// Returns the node for `frame` when called from the node `caller`, and adds it if it is new.
static inline uint32_t thread_stack_node(struct traced_thread *thread, uint32_t caller, uint32_t frame)
{
    return table_intern(&thread->nodes, (&(struct call_node_key){caller, frame}));
}

static inline bool thread_stack_is_wanted(const struct thread_stacks *stacks, const struct traced_thread *thread,
                                          uint64_t time)
{
    return thread->is_chosen && time >= stacks->request->first_time && time <= stacks->request->last_time &&
           call_windows_hold(stacks->request->windows, thread->tid, time);
}

// Returns the thread, which is created on first use and lasts until thread_stacks_finish().
struct traced_thread *thread_stack_of(struct thread_stacks *stacks, uint32_t tid);

// Attributes what the thread does from now on to this thread of the result, or with NONE to no thread.
void thread_stack_choose(struct traced_thread *thread, uint32_t number);

// Enters a call at the thread's `time`. The first call begins a trace span. `flags` is a set of enum call_flag.
void thread_stack_push(struct thread_stacks *stacks, struct traced_thread *thread, struct pt_place place,
                       uint64_t return_address, uint32_t flags);

// Exits calls at the thread's `time`, until `kept` of them are left.
void thread_stack_pop_to(struct thread_stacks *stacks, struct traced_thread *thread, size_t kept);

// Continues the innermost call in another function.
void thread_stack_move(struct thread_stacks *stacks, struct traced_thread *thread, struct pt_place place);

// Exits all known calls, to a caller that was unknown so far. `frame` stands for its call site.
void thread_stack_add_caller(struct thread_stacks *stacks, struct traced_thread *thread, struct pt_place place,
                             uint32_t frame);

// Merges the trace span into the result, and empties the stack. With `finishes`, the open calls exit now; otherwise
// their durations stay unknown.
void thread_stack_end_span(struct thread_stacks *stacks, struct traced_thread *thread, bool finishes);

// Starts the thread of a comm interval that has a parent. A new process starts within its parent's calls.
void thread_stack_fork(struct thread_stacks *stacks, const struct comm_interval *comm);

// Adds an amount that begins at `time` to a node or, if `node` is NONE, to a stack that holds only `marker`. When
// sampling, the amount is that of the samples.
void thread_stack_add_amount(struct thread_stacks *stacks, struct traced_thread *thread, uint32_t node,
                             enum location_kind marker, uint64_t time, struct amount amount);

// Shows in the timeline that the thread has not been traced since `start`, whether or not that time is counted.
void thread_stack_add_pause(struct thread_stacks *stacks, struct traced_thread *thread, uint64_t start);

// Returns the result's location for the start of a function.
uint32_t thread_stacks_location(struct thread_stacks *stacks, uint32_t function);

// Returns the frame for a marker such as LOCATION_UNTRACED.
uint32_t thread_stacks_marker(struct thread_stacks *stacks, enum location_kind marker);

// Ends all trace spans, and frees the threads.
void thread_stacks_finish(struct thread_stacks *stacks);
