// Decides which boxes a flame graph has, and where they lie.
#pragma once

#include "analysis/call_tree.h"

// The label of a box that stands for all the callees of `stack`, because they lie too deep to be drawn.
#define LABEL_TOO_DEEP (NONE - 1)

struct flame_box {
    uint32_t stack; // in the call tree
    uint32_t label; // NONE for the box of everything, or LABEL_TOO_DEEP
    uint32_t depth;
    uint64_t start; // in weight
    struct amount amount;
    uint64_t undrawn; // the weight of its callees that are too narrow to have boxes
};

struct flame_layout {
    VECTOR(struct flame_box) boxes; // callers before their callees, which are in the order of their names
    uint32_t depth;                 // the greatest
};

// Leaves out boxes narrower than 1/`resolution` of the whole, and wider ones if there would be more than `most`. If
// those of a hundredth or more are still too many, the deepest rows go too. The caller frees `boxes` with
// vector_free().
void flame_layout_build(struct flame_layout *layout, const struct call_tree *tree, uint64_t resolution, size_t most);
