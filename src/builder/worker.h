// One thread's share of the samples, summed by stack. Its locations, stacks and threads have numbers of its own, so
// workers need no locks; the builder translates them when it finishes.
#pragma once

#include "builder/threads.h"
#include "unwind/walker.h"

// What a sample adds to one of the profile's events.
struct sample_weight {
    uint64_t weight;
    uint16_t event;
    bool is_shown;   // Otherwise the sample is only for the timeline.
    bool is_stretch; // The weight is a time that begins with the sample, so a range of times cuts it.
    uint64_t time;   // at which it counts, if that is not the sample's; else 0
};

typedef VECTOR(struct sample_weight) sample_weight_vector;

struct worker_thread {
    struct thread_key key;
    bool is_selected;
    uint32_t in_profile; // NONE until it has been added there
};

// All of a worker's samples that have one stack in one thread. Few share their leaf with another, so leaves stay out of
// the tree, which then fits the CPU's caches better.
struct worker_sample {
    union {
        struct worker_sample_key {
            uint32_t callers, leaf, thread;
            uint16_t event;
            uint16_t misses_caller;
        } key;
        struct sample_key in_profile; // takes the key's place when the builder finishes
    };
    struct amount amount; // zero for an event that is not shown
};

// A stack that its reader wants to know, and that adds to no sum.
struct witness {
    uint64_t tag;   // the reader's
    uint32_t stack; // the profile's, once the builder has finished
    uint32_t cpu;
    uint8_t end; // enum stack_end
};

// Samples are walked in batches of this many, and summed in batches, so that they wait for memory together.
enum { WALK_BATCH_SIZE = 32 };
_Static_assert((int)WALK_BATCH_SIZE <= LOOKUP_BATCH_SIZE, "resolver_prepare() takes a batch's leaves at once");

struct worker {
    const struct builder_context *context;

    // The results. A source that finds stacks by itself adds to `stacks` and `spans` directly, with locations from
    // worker_resolver().
    struct walker walker;
    struct stack_tree stacks; // of locations. A stack that does not start with a LOCATION_ROOT counts as unverified.
    TABLE(struct worker_thread) threads;
    TABLE(struct worker_sample) samples;
    VECTOR(struct timed_sample) timed_samples; // `stack` is a number in `samples`.
    VECTOR(struct span) spans;
    VECTOR(struct witness) witnesses; // These stay after builder_finish().

    // The rest is private.
    struct queued_sample *queue;
    size_t queued_count;
    sample_weight_vector queued_weights;
    VECTOR(struct pending_sum) pending;
    struct cached_callers *callchain_cache;
    size_t callchain_mask;
    size_t prepared_locations;
    // Consecutive samples mostly share their thread and their outer frames, which then need no lookup.
    struct last_thread {
        uint32_t pid, tid, number;
        size_t epoch;
    } last_thread;
    struct location last_root;
    index_vector last_callers; // innermost first
    index_vector last_nodes;   // outermost first, from the root's on; only its capacity is used
};

// The worker must not move. A zeroed one may be freed.
void worker_init(struct worker *worker, const struct builder_context *context);
void worker_free(struct worker *worker);

// Returns the resolver that numbers the locations in the worker's stacks.
static inline struct resolver *worker_resolver(struct worker *worker)
{
    return &worker->walker.resolver;
}

// Returns the place for the next sample, which the caller fills in. That spares a copy of each.
struct stack_sample *worker_next_sample(struct worker *worker);

// Walks that sample and adds it with each of the weights, unless the options leave it out. The memory that the sample
// borrows must last until worker_flush().
void worker_add_sample(struct worker *worker, const struct sample_weight *weights, size_t count);

// Walks a sample, whatever the options select, and adds it to `witnesses`.
void worker_add_witness(struct worker *worker, const struct stack_sample *sample, uint64_t tag);

// Adds to the sum of a stack in `stacks`, which must have a leaf. `timed` may be NULL; its stack is filled in here.
void worker_add_stack(struct worker *worker, uint32_t stack, uint32_t thread, uint16_t event, struct amount amount,
                      const struct timed_sample *timed);

// Completes what has been added. The worker may be zeroed.
void worker_flush(struct worker *worker);

// Does one piece of the slow work that naming the worker's locations will need, if there is any. Call it now and then
// while other workers are busy.
void worker_prepare_names(struct worker *worker);

// Returns the worker's number for a thread of the module map's tasks, or NONE if the options leave it out.
uint32_t worker_thread_at(struct worker *worker, uint32_t pid, uint32_t tid, uint64_t moment);

// Returns the worker's number for a thread that its reader has named. No other worker may run meanwhile.
uint32_t worker_named_thread(struct worker *worker, const struct thread *thread);

// Frees the stacks and samples, once the profile has them. The threads and the walker stay.
void worker_free_samples(struct worker *worker);
