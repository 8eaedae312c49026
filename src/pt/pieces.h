// Making one stream of the pieces in which perf saved a buffer.
#pragma once

#include "pt/trace.h"

// Takes off padding and what one snapshot repeats of another, and sets the joints.
void join_pieces(struct stream *stream, bool is_snapshot, bool is_damaged);

// Trace was lost at this offset. Fails if no piece ends at or holds it.
bool mark_loss(struct stream *stream, uint64_t offset);
