// Replays the steps of all segments in the order of time, each on the stack of its thread. Only one thread may run it.
#pragma once

#include "pt/sampler.h"
#include "pt/segments.h"

// A path that has steps left. Threads move between CPUs, so the paths of different streams must be interleaved.
struct waiting_path {
    struct pt_path path;
    struct path_cursor cursor;
    uint32_t stream;
};

struct pt_replay {
    struct thread_stacks stacks;
    struct pt_sampler sampler;
    struct waiting_path *paths; // by stream
    index_vector waiting;       // the streams whose paths have steps left
    size_t comms_seen;          // how many of the recording's comm intervals have been checked for forks
};

// Borrows all its arguments until replay_finish().
void replay_init(struct pt_replay *replay, struct traced_code *code, const struct x86_decoder *decoder,
                 const struct pt_request *request, struct pt_result *result);

// Adds the path of a segment. Segments must come in their planned order. Takes the contents of `path`, and leaves a
// finished path in their place for the caller to reuse or free.
void replay_segment(struct pt_replay *replay, const struct pt_segment *segment, struct pt_path *path);

// Replays the remaining steps, completes the result, and frees the replay.
void replay_finish(struct pt_replay *replay);
