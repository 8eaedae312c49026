// The kernel copies at most 64 KB of a stack. While the thread lives, the rest can be read from its memory: later than
// the sample, so it cannot stand for that sample's, but it is one more witness for joining. See stacks/join.h.
#pragma once

#include "base/byte_buffer.h"
#include "stacks/join.h"

// A zeroed one is ready.
struct live_stacks {
    TABLE(uint32_t) asked; // the links that this round has looked above: a second look would be no new witness
    byte_buffer stack;
    uint64_t round_start;
    int64_t credit; // the CPU time that we may spend, in nanoseconds: being preempted costs none
};

void live_stacks_begin_round(struct live_stacks *live);

// The walker has just walked the sample, and was cut at `link`. Its result is lost.
void live_stacks_witness(struct live_stacks *live, struct walker *walker, struct links *links,
                         const struct perf_sample *sample, uint32_t link);

void live_stacks_free(struct live_stacks *live);
