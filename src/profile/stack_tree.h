// Interned stacks. A stack is one integer: its node in a tree, in which a caller's number is below its callees'.
#pragma once

#include "base/table.h"
#include "base/vector.h"

enum { EMPTY_STACK = 0 };

struct stack_node {
    uint32_t caller, frame;
};

// Most nodes are made right after their caller, and are found there. Only the others are hashed, so a new stack
// costs one hash entry however deep it is.
struct stack_tree {
    VECTOR(struct stack_node) nodes; // [0] is the empty stack
    struct hash_index branches;
};

void stack_tree_init(struct stack_tree *tree);
void stack_tree_free(struct stack_tree *tree);
void stack_tree_reserve(struct stack_tree *tree, size_t more_nodes, size_t more_branches);
uint32_t stack_branch(struct stack_tree *tree, struct stack_node node);

// The stack that has `frame` on top of `caller`.
static inline uint32_t stack_push(struct stack_tree *tree, uint32_t caller, uint32_t frame)
{
    uint32_t next = caller + 1;
    if (next == tree->nodes.count) {
        vector_push(&tree->nodes, (struct stack_node){caller, frame});
        return next;
    }
    struct stack_node node = tree->nodes.items[next];
    return node.caller == caller && node.frame == frame ? next : stack_branch(tree, (struct stack_node){caller, frame});
}

// Some time before stack_push().
static inline void stack_prefetch(const struct stack_tree *tree, struct stack_node node, enum prefetch_stage stage)
{
    if (stage == PREFETCH_SLOT)
        prefetch(&tree->nodes.items[node.caller + 1]);
    hash_index_prefetch(&tree->branches, hash_key(&node, sizeof node), stage, tree->nodes.items, sizeof node);
}

static inline struct stack_node stack_at(const struct stack_tree *tree, uint32_t stack)
{
    return tree->nodes.items[stack];
}

// Replaces the contents of `frames` with the stack's, leaf first.
void stack_frames(const struct stack_tree *tree, uint32_t stack, index_vector *frames);

// The tree seen from above. 0 ends a list.
struct stack_links {
    uint32_t first_callee, next_sibling;
};

// One entry per node, to free().
struct stack_links *stack_tree_links(const struct stack_tree *tree);
