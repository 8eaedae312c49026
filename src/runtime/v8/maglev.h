// Maglev keeps no source positions unless V8's own profiler runs. But for each call during which its code may be
// deoptimized, it lists the interpreter's frames that would replace it, and those are the functions inlined there.
#pragma once

#include "runtime/v8/heap.h"

struct v8_maglev_frame {
    uint32_t function; // an index in the literals
    uint32_t bytecode_offset;
};

typedef VECTOR(struct v8_maglev_frame) v8_maglev_frames;

// Fills the empty vector, outermost first, for the call that returns to `offset`. `code_end` is the address after the
// instructions, and `data` is the deoptimization data. Returns false if there is no such list, or it cannot be read.
bool v8_maglev_frames_at(struct v8_heap *heap, uint64_t code_end, uint64_t data, uint32_t offset,
                         v8_maglev_frames *frames);
