// Renumbers items 0, 1, 2… in the order in which an output first uses them. That leaves out unused items, and makes the
// output independent of the profile's own numbers.
#pragma once

#include "profile/stack_tree.h"

struct numbering {
    uint32_t *numbers;  // by item, or NONE
    index_vector items; // by number
};

// Prepares to number items below `count`. The caller frees the numbering with numbering_free().
void numbering_init(struct numbering *numbering, size_t count);
void numbering_reset(struct numbering *numbering);
void numbering_free(struct numbering *numbering);

// Returns an item's number, and assigns the next one on its first use.
static inline uint32_t number_of(struct numbering *numbering, uint32_t item)
{
    if (numbering->numbers[item] == NONE) {
        numbering->numbers[item] = (uint32_t)numbering->items.count;
        vector_push(&numbering->items, item);
    }
    return numbering->numbers[item];
}

// Returns a stack's number, after numbering its callers. The empty stack gives NONE.
uint32_t number_stack(struct numbering *numbering, const struct stack_tree *tree, uint32_t stack);
