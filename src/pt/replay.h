// Taking the steps of all segments in the order of time, each on its thread's stack.
#pragma once

#include "pt/sampler.h"

// A path of which some steps are still to come. A thread moves between CPUs, so theirs have to take turns.
struct waiting_path {
    struct path path;
    struct path_cursor cursor;
    uint32_t stream;
};

struct replay {
    struct ledger ledger;
    struct sampler sampler;
    struct waiting_path *paths; // by stream
    index_vector waiting;       // streams
    size_t comms_seen;
};

void replay_init(struct replay *replay, struct traced_code *code, const struct disassembler *disassembler,
                 const struct trace_request *request, struct trace_result *result);

// Give it the segments in their planned order. It takes the path, and leaves a used one in its place.
void replay_segment(struct replay *replay, const struct segment *segment, struct path *path);

// Also frees it.
void replay_finish(struct replay *replay);
