// What the Intel PT decoder returns: weighted stacks, a timeline, call times, and counts of what went wrong.
#pragma once

#include "process/resolver.h"
#include "profile/profile.h"

// What went wrong in one function, or in code that belongs to none.
struct decode_problem {
    uint32_t function;
    bool is_missing;     // its bytes were not found
    uint64_t mismatches; // how often the packets did not fit its code
};

// Sums over all segments. They do not depend on which thread followed which segment.
struct flow_counts {
    uint64_t gaps[GAP_CAUSE_COUNT];
    uint64_t checks;    // how often the walk agreed with the address in a PSB
    uint64_t intervals; // between timing packets
    bool has_mtc, has_cyc;
    TABLE(struct decode_problem) problems;
};

// The frames of its stacks are the resolver's locations, and each stack starts with a root that says how it ends.
// Unless the trace was sampled, a weight is in nanoseconds and a count is in instructions.
struct pt_result {
    struct resolver *resolver; // borrowed; the decoder adds locations
    struct stack_tree *stacks; // borrowed; the decoder adds stacks
    TABLE(struct sample) samples;
    VECTOR(struct timed_sample) timed_samples;
    VECTOR(struct span) spans;
    uint64_t min_duration;     // the request's, or more if there were too many spans
    bool has_too_many_samples; // `timed_samples` is incomplete, but `samples` is not

    call_timing calls; // by function of the traced code, if `times_calls` was set

    uint64_t instructions, traced_time, gap_time, untraced_time; // of the whole trace, whatever was chosen
    uint64_t first_time, last_time;
    struct flow_counts counts;
};
