// Decides which allocations are samples, and which frees are of sampled blocks. The inline parts are all that an
// unsampled call costs.
#pragma once

#include "record/heap/preload/attributes.h"
#include "record/heap/preload/sender.h"

#include <stddef.h>

struct thread_sampler {
    uint64_t count;                  // of its allocations
    struct gap_stream *outer_stream; // of an operator new that is under way. The malloc() within has one caller.
    bool is_muted;
    struct gap_stream streams[HEAP_STREAMS];
};

extern _Thread_local struct thread_sampler thread_sampler;

// The addresses of sampled blocks are in a hash table. Each bucket has a byte that says which of its ways are in use.
enum { SAMPLED_BUCKETS = 1 << 16 };
extern _Atomic uint8_t sampled_ways[SAMPLED_BUCKETS];

// The blocks of a page share one cache line of the table.
static inline size_t bucket_of(const void *block)
{
    return ((uintptr_t)block >> 6 ^ (uintptr_t)block >> 22) % SAMPLED_BUCKETS;
}

static inline __attribute__((always_inline)) struct gap_stream *sampling_stream(const void *caller)
{
    if (thread_sampler.outer_stream)
        return thread_sampler.outer_stream;
    const uintptr_t *stack = __builtin_dwarf_cfa();
    const uintptr_t *next_caller = stack + sender_frame_words[(uintptr_t)caller % HEAP_CALLERS] - 1;
    // The entry may be another caller's, and the stack may end with this page.
    bool is_known = next_caller >= stack && ((uintptr_t)next_caller ^ (uintptr_t)(stack - 1)) < SMALLEST_PAGE;
    uintptr_t callers = (uintptr_t)caller + (is_known ? 2 * *next_caller : 0);
    return &thread_sampler.streams[gap_stream_number(callers, (uintptr_t)stack)];
}

// Gives the stream of the caller of the function that this stands in.
#define CALLERS_STREAM sampling_stream(CALLER)
#define CALLER __builtin_return_address(0)

// Counts an allocation. If this returns true, sampling_renew() must follow.
static inline bool sampling_advance(struct gap_stream *stream, size_t size)
{
    thread_sampler.count++;
    return unlikely(gap_stream_advance(stream, size));
}

// Begins the stream's next gap. Returns whether its last allocation is a sample.
bool sampling_renew(struct gap_stream *stream);

// Reports the block if sampling_renew() says so, and returns it.
void *sampling_take(void *block, size_t size, struct gap_stream *stream);

// Counts the block that an allocator has returned, and returns it. `count` is the thread's from before the call. If
// that has changed, the allocator has called another of our functions, which has counted the block.
static inline void *sampling_count(void *block, size_t size, uint64_t count, struct gap_stream *stream)
{
    bool is_due = block && thread_sampler.count == count && sampling_advance(stream, size);
    return is_due ? sampling_take(block, size, stream) : block;
}

// Makes a call that allocates `size` bytes, and counts its result.
#define COUNTED(call, size)                                                                                            \
    ({                                                                                                                 \
        uint64_t count_before = thread_sampler.count;                                                                  \
        sampling_count(call, size, count_before, CALLERS_STREAM);                                                      \
    })

static inline bool sampling_may_hold(const void *block)
{
    return unlikely(atomic_load_explicit(&sampled_ways[bucket_of(block)], memory_order_relaxed));
}

// Whether the malloc() that the program calls leads to this library's.
bool sampling_sees_malloc(void);

void sampling_remember(const void *block);

// Takes a block out of the table. Returns whether its release must be reported.
bool sampling_forget(const void *block);

// Reports the release of a block, if it is a sample. The allocator must not have it back yet.
void sampling_release(const void *block);
