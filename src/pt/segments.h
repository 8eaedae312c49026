// Cuts a trace into segments at PSB packets, where the processor resets its state. Segments can be followed in any
// order, and the cuts do not depend on the number of threads.
#pragma once

#include "pt/trace.h"

struct pt_segment {
    uint64_t time;              // of its first PSB, or 0
    uint64_t next_time;         // of the next segment of its stream, or 0
    size_t piece, offset, size; // where it starts, and its size, which may reach into later pieces
    uint32_t stream;
    enum joint before, after; // JOINT_END before a stream's first
};

_Static_assert(offsetof(struct pt_segment, time) == 0, "sorting goes by the first member");

typedef VECTOR(struct pt_segment) segment_vector;

// Fills an empty vector with the segments, in the order of time. Those of one stream keep their order. Clears
// `trace->has_times` if no segment has a time.
void pt_plan_segments(struct pt_trace *trace, segment_vector *segments);

// Replaces the buffer's contents with the segment and, if another follows seamlessly, that one's first packets.
void copy_segment(const struct pt_trace *trace, const struct pt_segment *segment, byte_buffer *buffer);

// Adds the number of packets of each kind to `counts`, which is indexed by enum packet_kind.
void count_packets(const struct pt_trace *trace, const segment_vector *segments, uint64_t *counts);
