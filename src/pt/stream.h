// A stream is the trace that one AUX buffer produced, for one CPU or one thread. perf saves it in pieces, which this
// module joins.
#pragma once

#include "base/file.h"
#include "base/table.h"

// What lies between a piece of trace and the next.
enum joint {
    JOINT_SEAMLESS,
    JOINT_LOSS,     // the buffer was full
    JOINT_SNAPSHOT, // the trace between two snapshots was not kept
    JOINT_END,
};

// The data of one AUXTRACE record. The bytes belong to the recording.
struct pt_piece {
    uint64_t offset; // in its stream
    struct bytes bytes;
    uint64_t reference; // the TSC when perf saved it
    const struct file *file;
    enum joint joint; // to the next piece
};

// A time during which one thread had the CPU.
struct time_slice {
    uint64_t after;      // the end of the previous slice; slices are sorted by it
    uint64_t start, end; // `end` is UINT64_MAX if the slice was not seen to end
    uint32_t pid, tid;
};

struct pt_stream {
    struct pt_stream_key {
        uint32_t cpu, tid; // one of them is NONE
    } key;
    VECTOR(struct pt_piece) pieces;
    VECTOR(struct time_slice) slices; // its CPU schedule, which has at least one slice
};

typedef TABLE(struct pt_stream) stream_table;

_Static_assert(sizeof(struct pt_stream_key) == 2 * sizeof(uint32_t), "a hash key has no padding");
_Static_assert(offsetof(struct pt_piece, offset) == 0 && offsetof(struct time_slice, after) == 0,
               "searches go by the first member");

// Returns the index of the slice in which code that ran at this time must have run.
static inline size_t stream_slice_at(const struct pt_stream *stream, uint64_t time)
{
    return MAX(count_up_to(stream->slices.items, stream->slices.count, sizeof(struct time_slice), time), 1) - 1;
}

// Removes padding and the bytes that one snapshot repeats of another, and sets the joints. `is_damaged` says that the
// recording has holes, so that a jump in the offsets is a loss.
void stream_join_pieces(struct pt_stream *stream, bool is_snapshot, bool is_damaged);

// Records that trace was lost at `offset`, and splits the piece there. Returns false if no piece holds or ends at it.
bool stream_mark_loss(struct pt_stream *stream, uint64_t offset);
