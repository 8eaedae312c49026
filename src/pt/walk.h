// Walking through the code as packets direct, and noting the steps between functions.
#pragma once

#include "pt/blocks.h"
#include "pt/steps.h"

enum { RETURN_STACK_SIZE = 64 };

struct walk {
    struct block_cache cache;
    bool compresses_returns, keeps_strides;
    struct path *path;
    struct block *block; // about to run
    uint64_t instructions;
    uint64_t bits; // still to be used, by branches after one whose TIP the processor put off
    // The processor's own idea of the stack, by which it compresses returns.
    uint32_t calls[RETURN_STACK_SIZE]; // blocks
    unsigned call_top, call_count;
};

static inline void add_step(struct walk *walk, enum step_kind kind, uint64_t address, struct place place)
{
    vector_push(&walk->path->steps, make_step(kind, address, walk->instructions, place));
}

// Each of these fails where the code does not allow it. `walk->block` is then where it stuck.

// Up to the block whose end the trace must decide, or a direct branch to `stop`.
bool walk_to_branch(struct walk *walk, uint64_t stop);

// Up to an instruction that has not run yet.
bool walk_to_address(struct walk *walk, uint64_t address);

// Uses up `walk->bits`, or stops before an indirect branch.
bool walk_bits(struct walk *walk);

// Through the indirect branch that walk_to_branch() has found.
bool walk_to_target(struct walk *walk, uint64_t target);

// Through the branch that walk_to_branch() has found, out of what is traced. Returns where tracing should go on, or 0.
uint64_t walk_out(struct walk *walk);

// Leaves the block that is about to run, as an interrupt does or, with `is_abort`, a transaction.
void walk_away(struct walk *walk, uint64_t target, bool is_abort);

// After the kernel has changed its code.
void walk_afresh(struct walk *walk);
