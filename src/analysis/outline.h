// A call tree that is unfolded a branch at a time: from callers to their callees, or the other way. Inverting a whole
// tree would take its depth times its size.
#pragma once

#include "analysis/call_tree.h"
#include "analysis/tally.h"
#include "base/error.h"

enum direction { TO_CALLEES, TO_CALLERS };

// All the stacks that have one path of names.
struct branch {
    const char *name;
    uint32_t label;
    uint32_t parent, depth; // the top has NONE and 0, and no name
    uint32_t first_child, child_count;
    bool is_unfolded; // its children are known
    bool has_children;
    // Towards callers, it is what the function at depth 1 has on this path.
    struct tally tally;
    size_t first_stack, stack_count;
};

// A call tree with its sums, which any number of outlines can share.
struct summed_tree {
    struct call_tree calls;
    struct stack_links *links;
    struct tally *tallies; // by stack
};

void summed_tree_build(struct summed_tree *tree, const struct profile *profile, struct label_options options);
void summed_tree_free(struct summed_tree *tree);

struct outline_stack {
    uint32_t label;
    uint32_t stack;  // that has the label on top
    uint32_t origin; // whose tally it carries
};

struct outline {
    const struct summed_tree *tree;
    enum direction direction;
    bool by_self;                        // siblings are in the order of that; else of their totals
    VECTOR(struct branch) branches;      // [0] is the top
    VECTOR(struct outline_stack) stacks; // each branch has a run of these
};

// With `wanted`, which is by label, the branches at depth 1 are those functions, and recursion counts at its outermost
// call. With NULL they are the roots of the tree.
void outline_build(struct outline *outline, const struct summed_tree *tree, enum direction direction,
                   const bool *wanted, bool by_self);

// This moves the branches.
void outline_unfold(struct outline *outline, uint32_t number);

void outline_free(struct outline *outline);

// By label, the functions that have this name; failing that, this short name or own name; failing that, those whose
// names contain it. To free(), or NULL if there is none.
bool *find_functions(const struct summed_tree *tree, const struct profile *profile, const char *name,
                     struct error *error);
