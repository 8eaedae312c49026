// Interns call stacks. A stack is one integer: its node in a prefix tree, in which a caller's number is always lower
// than its callees'.
#pragma once

#include "base/table.h"
#include "base/vector.h"

enum { EMPTY_STACK = 0 };

struct stack_node {
    _Alignas(uint64_t) uint32_t caller; // so that threads can swap a whole node
    uint32_t frame;
};

_Static_assert(sizeof(struct stack_node) == 2 * sizeof(uint32_t), "a node is hashed, so it must have no padding");

// Most nodes are made right after their caller, and are found there. Only the others are hashed, so a new stack
// costs one hash entry however deep it is. Some nodes may be on no sample's stack, and those may repeat another node.
struct stack_tree {
    VECTOR(struct stack_node) nodes; // [0] is the empty stack
    struct hash_index branches;
};

void stack_tree_init(struct stack_tree *tree);
void stack_tree_free(struct stack_tree *tree);
void stack_tree_reserve(struct stack_tree *tree, size_t more_nodes, size_t more_branches);

// The slow path of stack_push(): finds or adds a node through the hash index.
uint32_t stack_branch(struct stack_tree *tree, struct stack_node node);

// Returns the stack that has `frame` on top of `caller`, and adds it if it is new.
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

// Prefetches the memory that a later stack_push() of this node will read.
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

// A node's links downwards, to its callees. 0 ends a list.
struct stack_links {
    uint32_t first_callee, next_sibling;
};

// Returns the links of each node, as an array to free().
struct stack_links *stack_tree_links(const struct stack_tree *tree);
