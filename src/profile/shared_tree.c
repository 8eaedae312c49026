#include "profile/shared_tree.h"

// A writer reports its branches after this many. The index keeps room for the unreported ones, and so never fills up.
enum { MOST_NEW_BRANCHES = 128 };

// The last node of a block is a guard, so every claimed node has another after it. What is claimed never changes.
enum { BLOCK_SIZE = 512 };
static const struct stack_node free_node = {NONE, NONE}, guard = {NONE, 0};

static bool equal_nodes(struct stack_node a, struct stack_node b)
{
    return a.caller == b.caller && a.frame == b.frame;
}

static void fill_block(struct stack_tree *tree)
{
    if (tree->nodes.count >= NONE - BLOCK_SIZE)
        out_of_memory();
    while (tree->nodes.count % BLOCK_SIZE != BLOCK_SIZE - 1)
        tree->nodes.items[tree->nodes.count++] = free_node;
    tree->nodes.items[tree->nodes.count++] = guard;
}

static size_t uncounted_branches(const struct shared_tree *shared)
{
    return (size_t)shared->most_writers * MOST_NEW_BRANCHES;
}

void shared_tree_begin(struct shared_tree *shared, struct stack_tree *tree, unsigned most_writers)
{
    *shared = (struct shared_tree){tree, most_writers, tree->nodes.count, PTHREAD_MUTEX_INITIALIZER,
                                   PTHREAD_RWLOCK_INITIALIZER};
    stack_tree_reserve(tree, BLOCK_SIZE, uncounted_branches(shared));
    fill_block(tree);
}

void shared_tree_end(struct shared_tree *shared)
{
    struct stack_tree *tree = shared->tree;
    while (vector_last(&tree->nodes)->caller == NONE)
        tree->nodes.count--;
    for (size_t i = shared->earlier_nodes; i < tree->nodes.count; i++)
        if (tree->nodes.items[i].caller == NONE)
            tree->nodes.items[i] = tree->nodes.items[1];
}

// Whoever waits to grow the tree holds the lock on the sizes, which keeps further writers out.
static void enter(struct tree_writer *writer, bool wants_block)
{
    struct shared_tree *shared = writer->shared;
    struct stack_tree *tree = shared->tree;
    pthread_mutex_lock(&shared->sizes_lock);
    if (tree->nodes.capacity - tree->nodes.count < BLOCK_SIZE ||
        tree->branches.count + uncounted_branches(shared) > hash_index_capacity(tree->branches.mask)) {
        pthread_rwlock_wrlock(&shared->growth_lock);
        stack_tree_reserve(tree, BLOCK_SIZE, uncounted_branches(shared));
        pthread_rwlock_unlock(&shared->growth_lock);
    }
    if (wants_block) {
        writer->next_node = (uint32_t)tree->nodes.count;
        fill_block(tree);
    }
    pthread_rwlock_rdlock(&shared->growth_lock);
    pthread_mutex_unlock(&shared->sizes_lock);
}

void tree_writer_enter(struct tree_writer *writer)
{
    enter(writer, false);
}

void tree_writer_leave(struct tree_writer *writer)
{
    struct shared_tree *shared = writer->shared;
    pthread_rwlock_unlock(&shared->growth_lock);
    pthread_mutex_lock(&shared->sizes_lock);
    shared->tree->branches.count += writer->new_branches;
    pthread_mutex_unlock(&shared->sizes_lock);
    writer->new_branches = 0;
}

static struct stack_node load_node(const struct stack_tree *tree, uint32_t number)
{
    struct stack_node node;
    __atomic_load(&tree->nodes.items[number], &node, __ATOMIC_ACQUIRE);
    return node;
}

struct stack_node tree_writer_at(const struct tree_writer *writer, uint32_t stack)
{
    return load_node(writer->shared->tree, stack);
}

// Writes the node there if the place is free, and returns what was there.
static struct stack_node claim_node(struct stack_tree *tree, uint32_t number, struct stack_node node)
{
    struct stack_node found = load_node(tree, number);
    if (equal_nodes(found, free_node))
        __atomic_compare_exchange(&tree->nodes.items[number], &found, &node, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    return found;
}

// Puts the node in a free place after its caller's. Returns NONE if the writer needs a new block for that.
static uint32_t place_node(struct tree_writer *writer, struct stack_node node)
{
    for (uint32_t number = MAX(writer->next_node, node.caller + 1); number % BLOCK_SIZE != BLOCK_SIZE - 1; number++) {
        if (equal_nodes(claim_node(writer->shared->tree, number, node), free_node)) {
            writer->next_node = number + 1;
            return number;
        }
    }
    return NONE;
}

static struct hash_slot load_slot(const struct hash_slot *slot)
{
    struct hash_slot value;
    __atomic_load(slot, &value, __ATOMIC_ACQUIRE);
    return value;
}

// Finds or adds a node through the hash index. Returns NONE if the writer needs a new block for that.
static uint32_t push_branch(struct tree_writer *writer, struct stack_node node)
{
    struct stack_tree *tree = writer->shared->tree;
    uint32_t hash = hash_key(&node, sizeof node), own = NONE;
    for (uint32_t position = hash;; position++) {
        struct hash_slot *slot = &tree->branches.slots[position & tree->branches.mask], found = load_slot(slot);
        if (!found.successor) {
            if (own == NONE && (own = place_node(writer, node)) == NONE)
                return NONE;
            struct hash_slot filled = {hash, own + 1};
            if (__atomic_compare_exchange(slot, &found, &filled, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
                writer->new_branches++;
                return own;
            }
        }
        // If another writer was faster, our own node stays behind. It is never found, since its caller is further back.
        if (found.hash == hash && equal_nodes(load_node(tree, found.successor - 1), node))
            return found.successor - 1;
    }
}

uint32_t tree_writer_push(struct tree_writer *writer, uint32_t caller, uint32_t frame)
{
    struct stack_node node = {caller, frame}, next = claim_node(writer->shared->tree, caller + 1, node);
    if (equal_nodes(next, node) || equal_nodes(next, free_node))
        return caller + 1;
    for (;;) {
        uint32_t stack = push_branch(writer, node);
        if (stack == NONE || writer->new_branches == MOST_NEW_BRANCHES) {
            tree_writer_leave(writer);
            enter(writer, stack == NONE);
        }
        if (stack != NONE)
            return stack;
    }
}

void tree_writer_prefetch(const struct tree_writer *writer, const struct stack_node *nodes, size_t count)
{
    const struct stack_tree *tree = writer->shared->tree;
    const struct hash_slot *slots = tree->branches.slots;
    for (size_t i = 0; i < count; i++) {
        prefetch(&tree->nodes.items[nodes[i].caller + 1]);
        prefetch(&slots[hash_key(&nodes[i], sizeof *nodes) & tree->branches.mask]);
    }
    for (size_t i = 0; i < count; i++) {
        struct hash_slot slot = load_slot(&slots[hash_key(&nodes[i], sizeof *nodes) & tree->branches.mask]);
        prefetch(&tree->nodes.items[MAX(slot.successor, 1) - 1]);
    }
}
