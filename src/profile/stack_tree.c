#include "profile/stack_tree.h"

void stack_tree_init(struct stack_tree *tree)
{
    *tree = (struct stack_tree){0};
    vector_push(&tree->nodes, (struct stack_node){EMPTY_STACK, NONE});
}

void stack_tree_free(struct stack_tree *tree)
{
    vector_free(&tree->nodes);
    free(tree->branches.slots);
    *tree = (struct stack_tree){0};
}

void stack_tree_reserve(struct stack_tree *tree, size_t more_nodes, size_t more_branches)
{
    vector_reserve(&tree->nodes, more_nodes);
    hash_index_reserve(&tree->branches, more_branches);
}

uint32_t stack_branch(struct stack_tree *tree, struct stack_node node)
{
    hash_index_reserve(&tree->branches, 1);
    uint32_t hash = hash_key(&node, sizeof node);
    for (uint32_t position = hash;;) {
        struct hash_slot *slot = hash_index_probe(&tree->branches, hash, &position);
        if (!slot->successor) {
            hash_index_fill(&tree->branches, slot, hash, tree->nodes.count);
            vector_push(&tree->nodes, node);
        }
        struct stack_node known = stack_at(tree, slot->successor - 1);
        if (known.caller == node.caller && known.frame == node.frame)
            return slot->successor - 1;
    }
}

void stack_frames(const struct stack_tree *tree, uint32_t stack, index_vector *frames)
{
    frames->count = 0;
    for (; stack != EMPTY_STACK; stack = stack_at(tree, stack).caller)
        vector_push(frames, stack_at(tree, stack).frame);
}

struct stack_links *stack_tree_links(const struct stack_tree *tree)
{
    struct stack_links *links = allocate(tree->nodes.count, sizeof *links);
    for (uint32_t stack = (uint32_t)tree->nodes.count - 1; stack != EMPTY_STACK; stack--) {
        struct stack_links *caller = &links[stack_at(tree, stack).caller];
        links[stack].next_sibling = caller->first_callee;
        caller->first_callee = stack;
    }
    return links;
}
