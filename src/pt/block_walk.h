// Walks through the code from block to block as the packets direct, and adds a step to the path wherever control moves
// to another function. This is the hot loop of Intel PT decoding.
#pragma once

#include "pt/blocks.h"
#include "pt/steps.h"

enum { RETURN_STACK_SIZE = 64 };

struct block_walk {
    struct block_cache cache;
    bool compresses_returns, keeps_runs;
    struct pt_path *path;   // receives the steps; borrowed
    struct pt_block *block; // the next to run
    uint64_t instructions;  // run so far in this segment
    uint64_t bits;          // unused TNT bits, or NO_BITS; some remain when the processor defers a TIP
    // A copy of the processor's own stack of calls, by which it compresses returns.
    uint32_t calls[RETURN_STACK_SIZE]; // the numbers of the calling blocks
    unsigned call_top, call_count;
};

static inline void add_step(struct block_walk *walk, enum step_kind kind, uint64_t address, struct pt_place place)
{
    vector_push(&walk->path->steps, make_step(kind, address, walk->instructions, place));
}

// The functions that return bool fail where the code is missing or does not fit the packet. `walk->block` is then the
// block at which the walk stopped.

// Advances to the first block whose branch the trace must decide, or to a direct branch to `stop`.
bool block_walk_to_branch(struct block_walk *walk, uint64_t stop);

// Advances to the instruction at `address`, without running it.
bool block_walk_to_address(struct block_walk *walk, uint64_t address);

// Consumes `walk->bits`, and stops early before an indirect branch.
bool block_walk_bits(struct block_walk *walk);

// Takes the indirect branch that block_walk_to_branch() has found.
bool block_walk_to_target(struct block_walk *walk, uint64_t target);

// Takes the branch that block_walk_to_branch() has found, into code that is not traced. Returns the address at which
// tracing should resume, or 0.
uint64_t block_walk_out(struct block_walk *walk);

// Goes to `target` without running the next block, as an interrupt or, with `is_abort`, an aborted transaction does.
void block_walk_interrupt(struct block_walk *walk, uint64_t target, bool is_abort);

// Looks up the current block and the calling blocks again, after the kernel has changed its code.
void block_walk_reload(struct block_walk *walk);
