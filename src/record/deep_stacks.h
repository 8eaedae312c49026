// Completing stacks that outgrow their copy. The kernel copies at most 64 KB, stops at a page that was never touched,
// and does not follow a signal handler back from its own stack.
//
// The rest is read from the thread's memory. By then the thread has run on, so the read counts only if it shows the
// same callers as brief stops of the running thread have. Stops are samples of its CPU time, so a second caller that
// matters soon shows in one; looks at a blocked thread are not, and vouch for no other sample. Where a frame has been
// seen with two callers, no read counts, and a sample of time takes the whole stack of a stop instead.
#pragma once

#include "base/byte_buffer.h"
#include "record/ptrace/tracer.h"
#include "unwind/walker.h"

// One call of a function, wherever within the function it has got to.
struct activation {
    uint64_t frame_address; // the caller's stack pointer
    uint64_t function;      // a hash
    uint64_t thread;        // a number of a comm interval
};

// A frame that a thread has had, and what was seen beyond it.
struct seen_frame {
    struct activation key;
    uint64_t callers;    // a hash
    uint64_t valid_from; // earlier samples cannot rely on it
    uint32_t looks, uses;
    bool is_disputed;
};

struct deep_frames {
    unwound_vector frames; // empty if they go no further than the copy
    enum stack_end end;
};

// A zeroed one is ready. Without a `tracer` it stops no thread.
struct deep_stacks {
    struct tracer *tracer;
    TABLE(struct seen_frame) seen;
    uint64_t count, last_use; // of the samples that have outgrown their copies
    int64_t credit;           // the CPU time that stops may still take, in nanoseconds

    // The last stop, which serves all samples of its thread that were taken before it.
    uint32_t stopped_thread;
    uint64_t stopped_at;
    struct deep_frames stopped;
    VECTOR(struct activation) stopped_activations;

    struct deep_frames read; // of the sample, as read
    byte_buffer window;
};

// A sample's user frames.
struct deep_result {
    const unwound_vector *frames; // They last until the next walk.
    enum stack_end end;
    bool has_other_leaf; // They may start elsewhere than the sample does, as those of a stop do.
};

// Walks a sample as walker_walk() does, and goes on past its stack copy where the thread shows what was there.
// `samples_time` says that the sample's event is a clock, or cycles. A sample that `has_capture` keeps its own leaf.
struct deep_result deep_stacks_walk(struct deep_stacks *deep, struct walker *walker, const struct stack_sample *sample,
                                    bool samples_time, bool has_capture);

// Whether stacks have outgrown their copies lately. Samples should then be walked soon after they are taken.
bool deep_stacks_are_in_use(const struct deep_stacks *deep, uint64_t now);

void deep_stacks_free(struct deep_stacks *deep);
