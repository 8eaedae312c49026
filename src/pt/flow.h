// Following one segment's packets through the code.
#pragma once

#include "profile/hardware_trace.h"
#include "pt/segments.h"
#include "pt/walk.h"

// What went wrong in one function, or in code that has none.
struct trouble {
    uint32_t function;
    bool is_missing;
    uint64_t mismatches;
};

// Sums over segments, which do not depend on who followed which.
struct flow_counts {
    uint64_t gaps[GAP_CAUSE_COUNT];
    uint64_t checks;    // of the walk against a PSB's address, that it passed
    uint64_t intervals; // between timing packets
    bool has_mtc, has_cyc;
    TABLE(struct trouble) troubles;
};

// One thread's. It is kept from segment to segment for the sake of its blocks.
struct follower {
    struct walk walk;
    bool keeps_ticks;
    byte_buffer buffer;
    struct flow_counts counts;
};

// Replaces the contents of `path`.
void follow_segment(struct follower *follower, const struct segment *segment, struct path *path);
