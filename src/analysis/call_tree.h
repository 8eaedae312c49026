// Builds the call tree that a flame graph or folded text shows: each stack lies under its thread group's root, and
// frames with the same label are merged.
#pragma once

#include "analysis/labels.h"

// Returns whether this is the placeholder thread of folded stacks, which have no threads. It gets no root frame.
static inline bool is_nameless(const struct thread *thread)
{
    return !thread->name && !thread->pid && !thread->tid;
}

struct call_sample {
    uint32_t stack;
    uint16_t event;
    struct amount amount;
};

struct call_tree {
    struct string_table labels;
    // By label, a frame that has it, or NONE for a group. Of several, the choice does not depend on their order.
    index_vector frames;
    struct stack_tree stacks;           // of labels
    VECTOR(struct call_sample) samples; // a stack may recur
};

enum label_style {
    LABELS_WHOLE,
    LABELS_FOLDED, // with : for ;
};

// Builds the tree, which the caller frees with call_tree_free(). Its frame numbers are the profile's.
void call_tree_build(struct call_tree *tree, const struct profile *profile, struct label_options options,
                     enum label_style style);

// Builds a smaller tree with whole labels, for a picture. A stack that weighs less than 1/`resolution` of the profile
// may lack its callees, and then has their amounts as its own.
void call_tree_build_coarse(struct call_tree *tree, const struct profile *profile, struct label_options options,
                            uint64_t resolution);

// Returns the self amount of each stack, as an array to free().
struct amount *call_tree_amounts(const struct call_tree *tree);

void call_tree_free(struct call_tree *tree);
