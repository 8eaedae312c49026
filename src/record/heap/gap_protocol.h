// Picks the allocations that are samples, in the preloaded library and in the BPF program alike.
//
// The recorder draws a cycle of exponential gaps that is stratified: any stretch of it has nearly the mean. A stream of
// allocations enters the cycle at a uniformly random byte, and a block is a sample if a gap ends within it. So a block
// has exactly the chance that independent gaps would give it, but a stream's number of samples varies far less.
//
// Sites that shared a stream would still draw lots for its samples. So a thread has many, chosen by what is cheap to
// know of a site: the caller, the depth of the stack and, for the sake of wrappers such as xmalloc(), the caller's
// caller.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { HEAP_GAPS = 16 << 10, STREAM_BITS = 6, HEAP_STREAMS = 1 << STREAM_BITS };

// A block that holds this many gaps is a sample for certain, and its stream enters the cycle anew.
enum { MOST_GAPS_IN_BLOCK = 32 };

struct heap_gaps {
    uint64_t bytes[HEAP_GAPS];
    // What is left of a gap at a random byte is exponential too. So a stream enters with one of `bytes` left, of the
    // gap that has its number here, which is any that is as long.
    uint16_t entered[HEAP_GAPS];
};

// A zeroed one has yet to enter the cycle.
struct gap_stream {
    int64_t left; // A block counts one byte more than its size, so that empty ones are sampled too.
    uint32_t gap, has_entered;
};

#define GAP_INLINE static inline __attribute__((always_inline))

GAP_INLINE uint64_t gap_stream_number(uint64_t caller, uint64_t stack_pointer)
{
    return (caller + (stack_pointer << 24)) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - STREAM_BITS);
}

// Counts a block. If this returns true, gap_stream_renew() must follow.
GAP_INLINE bool gap_stream_advance(struct gap_stream *stream, uint64_t size)
{
    return (stream->left -= (int64_t)size + 1) < 0;
}

// Moves on to the gap in which the last block has ended, and returns whether that block is a sample. `count_entry`
// returns how often any stream has entered the cycle, and adds one.
GAP_INLINE bool gap_stream_renew(struct gap_stream *stream, const struct heap_gaps *gaps, uint64_t (*count_entry)(void))
{
    if (!stream->has_entered) {
        uint64_t entry = count_entry() % HEAP_GAPS;
        *stream = (struct gap_stream){stream->left + (int64_t)gaps->bytes[entry], gaps->entered[entry], true};
    }
    bool is_sample = stream->left < 0;
    for (int i = 0; i < MOST_GAPS_IN_BLOCK && stream->left < 0; i++)
        stream->left += (int64_t)gaps->bytes[++stream->gap % HEAP_GAPS];
    if (stream->left < 0)
        *stream = (struct gap_stream){0};
    return is_sample;
}
