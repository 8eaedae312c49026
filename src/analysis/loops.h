// Finds the loops of a listing in its control flow. A jump backwards alone makes none: cold code jumps back too.
#pragma once

#include "analysis/instruction_costs.h"
#include "profile/listing.h"

struct loop {
    uint32_t first, last; // its instructions with the lowest and the highest address
    uint32_t head;        // where each round starts; no two loops share it
    struct cost cost;     // of its instructions together
    index_vector body;    // its instructions
};

typedef VECTOR(struct loop) loop_vector;

// Returns the loops that have weight, by address and the outer ones first.
loop_vector find_loops(const struct listing *listing, const struct instruction_costs *costs);
void loops_free(loop_vector *loops);
