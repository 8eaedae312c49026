// A cache of the basic blocks of the traced code. Each block is decoded once, and is linked to the blocks that follow
// it.
#pragma once

#include "object/x86_decoder.h"
#include "pt/code.h"

// The ending of a block whose bytes were not found. Like one that ends in X86_INVALID, it has no instructions.
enum { BLOCK_MISSING = X86_INVALID + 1 };

// Instructions up to and including the next branch. A block also ends where its function does.
struct pt_block {
    uint32_t number;
    uint16_t instructions;
    uint8_t ending;  // an enum x86_flow, or BLOCK_MISSING
    bool sets_stack; // one of its instructions moves a value into the stack pointer
    struct pt_place place;
    uint32_t origin;               // an index in the cache's `origins`
    uint64_t address, end, target; // `target` is that of a direct or conditional branch
    uint8_t lengths[];             // of its instructions
};

// The fields of a block that every branch needs, packed so that those of a whole program stay in the CPU's cache.
struct block_links {
    // The numbers of the blocks at its end and at its target, or 0. A link leads only to code of the same origin, so it
    // is valid in any process that has this block. A jump is linked only within its function, and a call only to the
    // start of a function.
    uint32_t next[2];
    uint32_t instructions, ending;
};

// Everything that decides which code lies at an address.
struct block_view {
    uint32_t pid, space, is_64_bit;
    struct jit_versions jit;
};

struct recent_block {
    uint64_t address;
    struct pt_block *block;
    uint32_t view; // an index in the cache's `views`, plus one
};

struct known_block {
    struct block_key {
        uint64_t address, origin;
    } key;
    struct pt_block *block;
};

// Where the bytes of a block come from. Processes that inherit a mapping share its blocks.
struct block_origin {
    uint32_t mapping, jit_function, is_64_bit, poke_count;
};

_Static_assert(sizeof(struct block_view) == 20 && sizeof(struct block_origin) == 16, "hash keys have no padding");

enum { RECENT_BLOCK_BITS = 14 };

// Each decoding thread has its own cache, which owns the blocks. Blocks stay valid until it is trimmed or freed.
struct block_cache {
    struct traced_code *code;
    const struct x86_decoder *decoder;
    struct address_space space;
    bool is_64_bit;
    uint32_t view;
    size_t poke_count;
    struct recent_block *recent;
    TABLE(struct block_view) views;
    TABLE(struct block_origin) origins;
    TABLE(struct known_block) known;  // by block number
    VECTOR(struct block_links) links; // by block number
    struct arena arena;
};

// The cache borrows `code` and `decoder`.
void block_cache_init(struct block_cache *cache, struct traced_code *code, const struct x86_decoder *decoder);
void block_cache_free(struct block_cache *cache);

// Frees all blocks if there are very many, as after thousands of processes. Call block_cache_enter() afterwards.
void block_cache_trim(struct block_cache *cache);

// Selects the process and the time whose code later lookups return.
void block_cache_enter(struct block_cache *cache, uint32_t pid, uint64_t time, bool is_64_bit);

// Applies the kernel's changes to its own code up to `time`. Returns true if the code is now different, in which case
// the caller must look up again any kernel block that it holds.
bool block_cache_follow_pokes(struct block_cache *cache, uint64_t time);

// The slow path of block_at().
struct pt_block *find_block(struct block_cache *cache, uint64_t address);

// Returns the block that starts at `address`. Where there is no code, its ending is X86_INVALID or BLOCK_MISSING.
static inline struct pt_block *block_at(struct block_cache *cache, uint64_t address)
{
    struct recent_block *recent = &cache->recent[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BLOCK_BITS)];
    if (recent->address != address || recent->view != cache->view)
        *recent = (struct recent_block){address, find_block(cache, address), cache->view};
    return recent->block;
}

static inline struct pt_block *block_numbered(const struct block_cache *cache, uint32_t number)
{
    return cache->known.items[number].block;
}

// The slow path of block_after(), which adds the link if one is allowed.
struct pt_block *link_block(struct block_cache *cache, const struct pt_block *block, bool taken);

// Returns the block at the end of `block` or, with `taken`, at its target.
static inline struct pt_block *block_after(struct block_cache *cache, const struct pt_block *block, bool taken)
{
    uint32_t next = cache->links.items[block->number].next[taken];
    return next ? block_numbered(cache, next) : link_block(cache, block, taken);
}
