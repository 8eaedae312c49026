// Runtime frames: Python functions, Java methods and the like, which the recorder names while their process lives. A
// recording numbers them, and a callchain refers to one by the address that process/location.h gives its number.
#pragma once

#include "base/string_table.h"

// These values are stored.
enum runtime_frame_flag {
    RUNTIME_FRAME_INLINED = 1, // into its caller
    RUNTIME_FRAME_UNNAMED = 2, // The runtime had a frame here, but its name could not be proven.
};

// The texts are numbers in the table's `strings`, and 0 where they are not known.
struct runtime_frame {
    uint32_t name, file, line;
    uint32_t runtime;  // such as "CPython 3.12"
    uint32_t plumbing; // the path of the binary whose native frames only serve this one
    uint32_t flags;
};

struct numbered_runtime_frame {
    uint32_t number;
    struct runtime_frame frame;
};

// The frames that a recording holds. A zeroed table is empty.
struct runtime_frames {
    struct string_table strings;
    TABLE(struct numbered_runtime_frame) frames;
};

static inline void runtime_frames_free(struct runtime_frames *table)
{
    string_table_free(&table->strings);
    table_free(&table->frames);
}
