// Finds the code of _PyEval_EvalFrameDefault, the function that runs bytecode. An optimised build has moved its rare
// paths elsewhere, and a stripped one has no symbol for those.
#pragma once

#include "base/range_map.h"
#include "symbols/binary.h"

// A zeroed one has no code.
struct cpython_evaluator {
    VECTOR(struct range) parts; // by their addresses in the ELF file
};

// Returns false if the binary does not export the function.
bool cpython_evaluator_find(struct cpython_evaluator *evaluator, struct binary *binary);

static inline bool cpython_evaluator_holds(const struct cpython_evaluator *evaluator, uint64_t address)
{
    for_each (part, &evaluator->parts)
        if (address >= part->start && address < part->end)
            return true;
    return false;
}
