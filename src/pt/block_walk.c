#include "pt/block_walk.h"

// Code that runs this far without the trace saying a thing is in an endless loop, which only an interrupt leaves.
enum { MOST_SILENT_BLOCKS = 1 << 16, MOST_DIRECT_BRANCHES = 256 };

static inline void run_instructions(struct block_walk *walk, uint64_t address, uint32_t count)
{
    walk->instructions += count;
    if (walk->keeps_runs && count)
        vector_push(&walk->path->runs, (struct instruction_run){address, count, walk->cache.is_64_bit});
}

static inline void run_block(struct block_walk *walk)
{
    run_instructions(walk, walk->block->address, walk->block->instructions);
}

static inline void jump_to(struct block_walk *walk, struct pt_block *next, enum step_kind kind)
{
    if (next->place.function != walk->block->place.function)
        add_step(walk, kind, next->address, next->place);
    walk->block = next;
}

static inline void remember_call(struct block_walk *walk, uint32_t caller)
{
    walk->calls[walk->call_top++ % RETURN_STACK_SIZE] = caller;
    walk->call_count = MIN(walk->call_count + 1, RETURN_STACK_SIZE);
}

static inline void call(struct block_walk *walk, struct pt_block *callee)
{
    struct pt_block *caller = walk->block;
    bool is_inner =
        !(callee->place.traits & (TRAIT_START | TRAIT_UNBOUNDED)) && callee->place.function == caller->place.function;
    add_step(walk, is_inner ? STEP_INNER_CALL : STEP_CALL, caller->end, callee->place);
    remember_call(walk, caller->number);
    walk->block = callee;
}

// Pops the number of the calling block. Returns 0 if the processor knows of no call.
static inline uint32_t recall_call(struct block_walk *walk)
{
    if (!walk->call_count)
        return 0;
    walk->call_count--;
    return walk->calls[--walk->call_top % RETURN_STACK_SIZE];
}

static inline void return_to(struct block_walk *walk, struct pt_block *next, enum step_kind kind)
{
    add_step(walk, kind, next->address, next->place);
    walk->block = next;
}

// Runs a block that needs nothing from the trace.
static inline void pass(struct block_walk *walk)
{
    struct pt_block *block = walk->block, *next = block_after(&walk->cache, block, block->ending != X86_NO_BRANCH);
    run_block(walk);
    if (block->ending == X86_CALL)
        call(walk, next);
    else
        jump_to(walk, next, block->ending == X86_JUMP ? STEP_JUMP : STEP_FALL);
}

bool block_walk_to_branch(struct block_walk *walk, uint64_t stop)
{
    for (unsigned count = 0; walk->block->ending < X86_CONDITIONAL; count++) {
        if (walk->block->ending != X86_NO_BRANCH && walk->block->target == stop)
            return true;
        if (count == MOST_SILENT_BLOCKS)
            return false;
        pass(walk);
    }
    return walk->block->ending < X86_INVALID;
}

bool block_walk_to_address(struct block_walk *walk, uint64_t address)
{
    for (unsigned count = 0; walk->bits == NO_BITS && count < MOST_SILENT_BLOCKS; count++) {
        const struct pt_block *block = walk->block;
        uint64_t next = block->address;
        uint32_t done = 0;
        while (next < address && done + 1 < block->instructions)
            next += block->lengths[done++];
        if (next == address) {
            run_instructions(walk, block->address, done);
            walk->block = block_at(&walk->cache, address);
            return true;
        }
        if (block->ending >= X86_CONDITIONAL)
            break;
        pass(walk);
    }
    return false;
}

// The block that a compressed return goes to, or 0.
static inline uint32_t return_link(const struct block_walk *walk, const struct block_links *links)
{
    bool is_known = walk->call_count && walk->compresses_returns;
    return is_known ? links[walk->calls[(walk->call_top - 1) % RETURN_STACK_SIZE]].next[false] : 0;
}

// Nearly all of a trace leads along links. This follows those with its state in registers, up to a branch for which
// there is no link or no bit.
static inline __attribute__((always_inline)) void follow_links(struct block_walk *walk, bool keeps_runs)
{
    const struct block_cache *cache = &walk->cache;
    const struct block_links *links = cache->links.items;
    uint32_t number = walk->block->number;
    uint64_t bits = walk->bits, instructions = walk->instructions;
    struct pt_path *path = walk->path;
    vector_reserve(&path->steps, MOST_DIRECT_BRANCHES + 64);
    struct pt_step *step = path->steps.items + path->steps.count;
    for (unsigned direct_branches = 0; bits != NO_BITS;) {
        const struct block_links *link = &links[number];
        uint32_t next;
        // Branching on the bit, where indexing would do, lets our own processor predict the traced program.
        if (bits >> 63 && link->ending == X86_CONDITIONAL &&
            (next = link->next[true])) { // NOLINT(bugprone-branch-clone)
            bits <<= 1;
        } else if (!(bits >> 63) && link->ending == X86_CONDITIONAL && (next = link->next[false])) {
            bits <<= 1;
        } else if (link->ending == X86_RETURN && bits >> 63 && (next = return_link(walk, links))) {
            const struct pt_block *block = block_numbered(cache, next);
            *step++ = make_step(STEP_RETURN, block->address, instructions + link->instructions, block->place);
            recall_call(walk);
            bits <<= 1;
        } else if (link->ending >= X86_CONDITIONAL || !(next = link->next[true]) ||
                   ++direct_branches > MOST_DIRECT_BRANCHES) {
            break;
        } else if (link->ending == X86_CALL) {
            *step++ = make_step(STEP_CALL, block_numbered(cache, number)->end, instructions + link->instructions,
                                block_numbered(cache, next)->place);
            remember_call(walk, number);
        }
        if (keeps_runs)
            vector_push(&path->runs, (struct instruction_run){block_numbered(cache, number)->address,
                                                              link->instructions, cache->is_64_bit});
        instructions += link->instructions;
        number = next;
    }
    walk->block = block_numbered(cache, number);
    walk->bits = bits;
    walk->instructions = instructions;
    path->steps.count = (size_t)(step - path->steps.items);
}

bool block_walk_bits(struct block_walk *walk)
{
    for (;; walk->bits <<= 1) {
        if (walk->keeps_runs)
            follow_links(walk, true);
        else
            follow_links(walk, false);
        if (walk->bits == NO_BITS)
            return true;
        if (!block_walk_to_branch(walk, 0))
            return false;
        struct pt_block *block = walk->block;
        bool taken = walk->bits >> 63;
        if (block->ending == X86_CONDITIONAL) {
            run_block(walk);
            jump_to(walk, block_after(&walk->cache, block, taken), taken ? STEP_JUMP : STEP_FALL);
        } else if (block->ending == X86_RETURN && walk->compresses_returns) {
            uint32_t caller = recall_call(walk);
            if (!caller || !taken)
                return false;
            run_block(walk);
            return_to(walk, block_after(&walk->cache, block_numbered(&walk->cache, caller), false), STEP_RETURN);
        } else {
            return true;
        }
    }
}

bool block_walk_to_target(struct block_walk *walk, uint64_t target)
{
    struct pt_block *block = walk->block, *next = block_at(&walk->cache, target);
    if (block->ending == X86_CONDITIONAL)
        return false;
    run_block(walk);
    if (block->ending == X86_INDIRECT_CALL) {
        call(walk, next);
    } else if (block->ending == X86_INDIRECT_JUMP) {
        jump_to(walk, next, block->sets_stack ? STEP_NONLOCAL_JUMP : STEP_INDIRECT_JUMP);
    } else if (block->ending == X86_RETURN) {
        recall_call(walk);
        return_to(walk, next, STEP_RETURN);
    } else if (block->ending == X86_FAR_RETURN) {
        return_to(walk, next, STEP_FAR_RETURN);
    } else {
        add_step(walk, STEP_FAR_CALL, block->end, next->place);
        walk->block = next;
    }
    return true;
}

uint64_t block_walk_out(struct block_walk *walk)
{
    unsigned ending = walk->block->ending;
    run_block(walk);
    if (ending == X86_RETURN)
        recall_call(walk);
    return ending == X86_CALL || ending == X86_INDIRECT_CALL || ending == X86_FAR_CALL ? walk->block->end : 0;
}

void block_walk_interrupt(struct block_walk *walk, uint64_t target, bool is_abort)
{
    struct pt_block *next = block_at(&walk->cache, target);
    if (is_abort)
        jump_to(walk, next, STEP_NONLOCAL_JUMP);
    else
        add_step(walk, STEP_FAR_CALL, walk->block->address, next->place);
    walk->block = next;
}

void block_walk_reload(struct block_walk *walk)
{
    for (unsigned i = 1; i <= walk->call_count; i++) {
        uint32_t *caller = &walk->calls[(walk->call_top - i) % RETURN_STACK_SIZE];
        *caller = block_at(&walk->cache, block_numbered(&walk->cache, *caller)->address)->number;
    }
    walk->block = block_at(&walk->cache, walk->block->address);
}
