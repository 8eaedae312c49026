// Decides which allocations are samples, and which frees are of sampled blocks. The inline parts are all that an
// unsampled call costs.
#pragma once

#include "record/heap/preload/sender.h"

#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))
#define unlikely(condition) __builtin_expect(!!(condition), 0)

struct byte_count {
    uint64_t total; // A block counts one byte more than its size, so that empty ones are sampled too.
    uint64_t due;   // The block that takes the total past this is a sample.
    bool has_gap;
};

extern _Thread_local struct byte_count thread_bytes;

// The addresses of sampled blocks are in a hash table. Each bucket has a byte that says which of its ways are in use.
enum { SAMPLED_BUCKETS = 1 << 16 };
extern _Atomic uint8_t sampled_ways[SAMPLED_BUCKETS];

// The blocks of a page share one cache line of the table.
static inline size_t bucket_of(const void *block)
{
    return ((uintptr_t)block >> 6 ^ (uintptr_t)block >> 22) % SAMPLED_BUCKETS;
}

// Begins the next gap once the total has passed `due`. Returns whether the last `size` bytes are a sample.
bool sampling_renew(size_t size);

// Counts an allocation. If this returns true, sampling_renew() must follow.
static inline bool sampling_advance(size_t size)
{
    return unlikely((thread_bytes.total += size + 1) > thread_bytes.due);
}

// Reports the block if sampling_renew() says so, and returns it.
void *sampling_take(void *block, size_t size);

// Counts the block that an allocator has returned, and returns it. `total` is the thread's from before the call. If
// that has changed, the allocator has called another of our functions, which has counted the block.
static inline void *sampling_count(void *block, size_t size, uint64_t total)
{
    return block && thread_bytes.total == total && sampling_advance(size) ? sampling_take(block, size) : block;
}

// Makes a call that allocates `size` bytes, and counts its result.
#define COUNTED(call, size)                                                                                            \
    ({                                                                                                                 \
        uint64_t total_before = thread_bytes.total;                                                                    \
        sampling_count(call, size, total_before);                                                                      \
    })

static inline bool sampling_may_hold(const void *block)
{
    return unlikely(atomic_load_explicit(&sampled_ways[bucket_of(block)], memory_order_relaxed));
}

void sampling_remember(const void *block);

// Takes a block out of the table. Returns whether its release must be reported.
bool sampling_forget(const void *block);

// Reports the release of a block, if it is a sample. The allocator must not have it back yet.
void sampling_release(const void *block);
