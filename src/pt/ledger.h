// Each thread's stack, and the books in which time, instructions and calls are entered under it.
//
// A thread's history falls into episodes, which gaps part. One may begin in the middle of a stack, and learns its outer
// frames only when it returns to them. So an episode keeps a tree of its own, which grows at the root too, and is
// settled into the result's when it ends.
#pragma once

#include "pt/decode.h"

enum call_flag {
    CALL_COUNTED = 1 << 0, // it was seen to begin
    CALL_INNER = 1 << 1,   // no frame of its own
    CALL_FAR = 1 << 2,     // a system call or an interrupt
    CALL_UNASKED = 1 << 3, // a signal handler, or a call from code that is not traced
    CALL_OVER = 1 << 4,    // it has returned, by way of code that has to resume the thread
    CALL_ADRIFT = 1 << 5,  // frames between it and the one below are missing
};

struct call {
    uint64_t return_address; // 0 if unknown
    uint32_t node;           // its own; when sampling, that of its call site, or NONE until it is needed
    uint32_t flags;
    struct place place;            // where it is now, which after a jump need not be what was called
    uint32_t function, first_node; // as it began
    uint64_t start, start_clock;
    uint64_t landing; // where its last setjmp returns to
};

struct node {
    struct node_key {
        uint32_t caller; // NONE for a root
        uint32_t label;  // a function, or when sampling a site
    } key;
    struct amount amount;
};

// The node that stands for all the frames that are not known. Once one becomes known, it is that frame.
struct root {
    uint32_t node, label;
};

struct traced_thread {
    uint32_t pid, tid, cpu;
    uint32_t number;               // the result's thread, or NONE
    bool is_chosen;                // in this stretch
    bool has_run, is_new, is_copy; // born with an empty stack; born with its parent's
    enum { THREAD_PAUSED, THREAD_RUNNING, THREAD_IN_GAP } state;
    uint64_t time;       // of its last step
    uint64_t clock;      // the sum of the time that counts
    uint64_t resumes_at; // see STEP_PAUSE
    uint64_t until_sample, unsampled;

    // The episode.
    VECTOR(struct call) calls;
    uint64_t start;
    bool is_complete;
    TABLE(struct node) nodes;
    VECTOR(struct root) roots; // the last is the outermost
    // These have nodes in place of stacks.
    VECTOR(struct sample) samples; // from before the thread took another name
    VECTOR(struct timed_sample) timed_samples;
    VECTOR(struct span) spans;
};

struct thread_entry {
    uint32_t tid;
    struct traced_thread *thread;
};

struct ledger {
    struct traced_code *code;
    const struct trace_request *request;
    struct trace_result *result;
    bool samples_locations;
    TABLE(struct thread_entry) threads;
    index_vector function_locations; // as far as known
    size_t span_count, timed_count;
};

static inline uint32_t node_above(struct traced_thread *thread, uint32_t caller, uint32_t label)
{
    return table_intern(&thread->nodes, (&(struct node_key){caller, label}));
}

static inline bool is_wanted(const struct ledger *ledger, const struct traced_thread *thread, uint64_t time)
{
    return thread->is_chosen && time >= ledger->request->first_time && time <= ledger->request->last_time;
}

struct traced_thread *ledger_thread(struct ledger *ledger, uint32_t tid);

// From here on, what the thread does is entered under this number, or with NONE not at all.
void choose_number(struct traced_thread *thread, uint32_t number);

// These happen at the thread's `time`. An episode's first call begins it.
void push_call(struct ledger *ledger, struct traced_thread *thread, struct place place, uint64_t return_address,
               uint32_t flags);
void pop_calls(struct ledger *ledger, struct traced_thread *thread, size_t kept);

// The innermost call goes on in another function.
void move_call(struct ledger *ledger, struct traced_thread *thread, struct place place);

// All known calls return, to a caller that was not known. `label` is for the place of its call.
void discover_caller(struct ledger *ledger, struct traced_thread *thread, struct place place, uint32_t label);

// With `finishes`, its open calls end here; otherwise their durations stay unknown.
void end_episode(struct ledger *ledger, struct traced_thread *thread, bool finishes);

// For a node, or with NONE for a marker on its own, from `time` on. When sampling, `amount` is that of the samples.
void enter_amount(struct ledger *ledger, struct traced_thread *thread, uint32_t node, enum location_kind marker,
                  uint64_t time, struct amount amount);

// Shows in the timeline that the thread has not been traced since `start`, whether or not that time counts.
void note_pause(struct ledger *ledger, struct traced_thread *thread, uint64_t start);

uint32_t marker_label(struct ledger *ledger, enum location_kind marker);

// Ends all episodes, and frees the ledger.
void close_ledger(struct ledger *ledger);
