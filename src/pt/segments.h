// Cutting a trace at PSB packets, after which the processor assumes nothing of what came before. The segments can be
// followed in any order, and the cuts do not depend on how many threads do that.
#pragma once

#include "pt/trace.h"

struct segment {
    uint64_t time;              // of its first PSB, or 0
    uint64_t next_time;         // of the next segment of its stream, or 0
    size_t piece, offset, size; // it may go on in later pieces
    uint32_t stream;
    enum joint before, after; // JOINT_END before a stream's first
};

typedef VECTOR(struct segment) segment_vector;

// They come in the order of time, and always in the order of their streams. Clears `trace->has_times` if there are
// none.
void plan_segments(struct pt_trace *trace, segment_vector *segments);

// Replaces the buffer's contents with the segment and, if another follows seamlessly, that one's first packets.
void copy_segment(const struct pt_trace *trace, const struct segment *segment, byte_buffer *buffer);

// Adds to `counts`, which is by enum packet_kind.
void count_packets(const struct pt_trace *trace, const segment_vector *segments, uint64_t *counts);
