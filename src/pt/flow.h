// Follows the packets of one segment through the code, and turns them into a path of timed steps.
#pragma once

#include "pt/block_walk.h"
#include "pt/result.h"
#include "pt/segments.h"

// The state of one decoding thread. It is kept from segment to segment, so that its blocks are decoded only once.
struct pt_follower {
    struct block_walk walk;
    bool keeps_ticks; // STEP_TICKs stay in the path
    byte_buffer buffer;
    struct flow_counts counts;
};

// Replaces the contents of `path`, and adds to the follower's counts. What cannot be followed becomes a STEP_GAP.
void follow_segment(struct pt_follower *follower, const struct pt_segment *segment, struct pt_path *path);
