// Decodes the tables that lead from an offset in code or bytecode to a position in the source.
#pragma once

#include "runtime/v8/layout.h"

struct v8_position {
    uint32_t offset;   // in the script, or NONE
    uint32_t inlining; // numbers the inlined call that it belongs to, or is NONE in the outermost function
};

// Returns the position of the last entry of a source position table that starts at or before `offset`.
struct v8_position v8_position_at(const struct v8_layout *layout, struct bytes table, uint32_t offset);

struct v8_inlining {
    struct v8_position call;
    uint32_t function; // an index in the literals, or NONE for the outermost function itself
};

// Reads one of the inlined calls that optimized code lists. Returns false if there is no such call.
bool v8_inlining_at(struct bytes table, uint32_t number, struct v8_inlining *inlining);

// Returns the offset of the bytecode that became the baseline code at `offset`, or NONE. `table` is the code's.
uint32_t v8_baseline_bytecode_at(const struct v8_layout *layout, struct bytes table, struct bytes bytecode,
                                 uint32_t offset);
