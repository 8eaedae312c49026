// A view of a call tree from callers to callees, or inverted. Nodes are expanded on demand, because inverting a whole
// tree would cost its depth times its size.
#pragma once

#include "analysis/call_tree.h"
#include "analysis/cost.h"
#include "base/error.h"

enum direction { TO_CALLEES, TO_CALLERS };

// A node stands for all the stacks that share one path of names.
struct tree_node {
    const char *name;
    uint32_t label;
    uint32_t parent, depth; // the top has NONE and 0, and no name
    uint32_t first_child, child_count;
    bool is_expanded; // its children are known
    bool has_children;
    // In an inverted view, this is the cost of the function at depth 1 along this path.
    struct cost cost;
    size_t first_stack, stack_count;
};

// A call tree with the cost of each stack. Any number of views can share it, and it must outlive them.
struct summed_tree {
    struct call_tree calls;
    struct stack_links *links;
    struct cost *costs; // by stack
};

void summed_tree_build(struct summed_tree *tree, const struct profile *profile, struct label_options options);
void summed_tree_free(struct summed_tree *tree);

struct tree_view_stack {
    uint32_t label;
    uint32_t stack;  // that has the label on top
    uint32_t origin; // whose cost it carries
};

struct tree_view {
    const struct summed_tree *tree;
    enum direction direction;
    bool by_self;                          // siblings are sorted by self weight, else by total
    VECTOR(struct tree_node) nodes;        // [0] is the top
    VECTOR(struct tree_view_stack) stacks; // each branch has a run of these
};

// Builds the top level. If `wanted`, an array by label, is given, the nodes at depth 1 are those functions, and
// recursion counts at its outermost call. Otherwise they are the roots of the tree.
void tree_view_build(struct tree_view *tree_view, const struct summed_tree *tree, enum direction direction,
                     const bool *wanted, bool by_self);

// Adds a node's children, unless it has them. Pointers to nodes become invalid.
void tree_view_expand(struct tree_view *tree_view, uint32_t number);

void tree_view_free(struct tree_view *tree_view);

// Marks the functions that have this name; failing that, this short or unqualified name; failing that, a name that
// contains it. Returns an array by label to free(), or NULL with an error if none matches.
bool *find_functions(const struct summed_tree *tree, const struct profile *profile, const char *name,
                     struct error *error);
