// Lets several threads add to one stack tree at once. Equal stacks get one number, whichever thread comes first.
//
// The threads claim nodes and hash slots by compare-and-swap. They lock only to take a block of free nodes, and wait
// for each other only while the tree grows. Each writer leaves some hundreds of nodes unused.
#pragma once

#include "profile/stack_tree.h"

#include <pthread.h>

// All members are private.
struct shared_tree {
    struct stack_tree *tree;
    unsigned most_writers;
    size_t earlier_nodes;
    pthread_mutex_t sizes_lock;   // guards the tree's counts
    pthread_rwlock_t growth_lock; // Writers hold it for reading, so that the arrays do not move under them.
};

// Until shared_tree_end(), the tree may be used only through writers, of which at most `most_writers` exist at a time.
void shared_tree_begin(struct shared_tree *shared, struct stack_tree *tree, unsigned most_writers);

// Makes the tree an ordinary one again. Nodes that no writer has claimed become copies of node 1, and are on no stack.
void shared_tree_end(struct shared_tree *shared);

// One thread's access to the tree. Set `shared`, and zero the rest.
struct tree_writer {
    struct shared_tree *shared;
    uint32_t next_node;    // where to look for a free one
    uint32_t new_branches; // that the index has not counted yet
};

// The functions below may be called only between these two. In between, do not wait for a thread that may enter too:
// the tree grows only once every writer has left.
void tree_writer_enter(struct tree_writer *writer);
void tree_writer_leave(struct tree_writer *writer);

// Like stack_push(). It may leave and enter again, so the tree's arrays may move.
uint32_t tree_writer_push(struct tree_writer *writer, uint32_t caller, uint32_t frame);

// Like stack_at(), for a stack that a writer has returned or that was there before.
struct stack_node tree_writer_at(const struct tree_writer *writer, uint32_t stack);

// Prefetches the memory that pushing these nodes will read.
void tree_writer_prefetch(const struct tree_writer *writer, const struct stack_node *nodes, size_t count);
