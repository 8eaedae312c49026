// Weighs a function's instructions, and any set of them. In a recursive function one sample may have several
// instructions on its stack, so the total of a set is less than the sum of theirs.
#pragma once

#include "analysis/cost.h"

struct instruction_costs {
    struct cost *each;
    size_t count;
    // The profile's stacks with only these instructions as frames, each at its outermost place.
    struct stack_tree paths;
    struct amount *path_totals;
    bool is_recursive; // Some sample has two of the instructions.
};

// `instructions` gives each frame's instruction, which is below `count`, or NONE.
struct instruction_costs instruction_costs_of(const struct profile *profile, const uint32_t *instructions,
                                              size_t count);

// Returns the cost of some distinct instructions together.
struct cost instruction_costs_of_set(const struct instruction_costs *costs, const index_vector *set);

// Returns the cost of the instructions from `first` up to `end` together.
struct cost instruction_costs_of_range(const struct instruction_costs *costs, uint32_t first, uint32_t end);

void instruction_costs_free(struct instruction_costs *costs);
