// Runs of instructions that end at a branch, each decoded once and linked to those that follow it.
#pragma once

#include "object/instructions.h"
#include "pt/code.h"

// A block never reaches into another function.
struct block {
    uint32_t number;
    uint16_t instructions;
    uint8_t ending; // enum ending
    bool sets_stack;
    struct place place;
    uint32_t origin;
    uint64_t address, end, target;
    uint8_t lengths[]; // of its instructions
};

// The part of a block that every branch has to wait for, packed so that a program's worth stays in the cache.
struct block_links {
    // The blocks at its end and at its target, or 0. A link leads only to code of the same origin, so that it holds in
    // any process that has this block. That of a jump also stays in its function, and that of a call goes to a start.
    uint32_t next[2];
    uint32_t instructions, ending;
};

// All that decides what lies at an address.
struct view {
    uint32_t pid, space, is_64_bit;
    struct jit_versions jit;
};

struct recent_block {
    uint64_t address;
    struct block *block;
    uint32_t view; // plus one
};

struct known_block {
    struct block_key {
        uint64_t address, origin;
    } key;
    struct block *block;
};

struct origin {
    uint32_t mapping, jit_function, is_64_bit, poke_count;
};

enum { RECENT_BLOCK_BITS = 14 };

// One thread's.
struct block_cache {
    struct traced_code *code;
    const struct disassembler *disassembler;
    struct address_space space;
    bool is_64_bit;
    uint32_t view;
    size_t poke_count;
    struct recent_block *recent;
    TABLE(struct view) views;
    TABLE(struct origin) origins;
    TABLE(struct known_block) known;  // by number
    VECTOR(struct block_links) links; // likewise
    struct arena arena;
};

void block_cache_init(struct block_cache *cache, struct traced_code *code, const struct disassembler *disassembler);
void block_cache_free(struct block_cache *cache);

// Frees all blocks if there are very many, as after thousands of processes.
void block_cache_trim(struct block_cache *cache);

// Chooses whose code to give from now on.
void block_cache_enter(struct block_cache *cache, uint32_t pid, uint64_t time, bool is_64_bit);

// Returns whether the kernel has changed its code, in which case no earlier block of it may be followed.
bool block_cache_follow_pokes(struct block_cache *cache, uint64_t time);

struct block *find_block(struct block_cache *cache, uint64_t address);

// Where there is no code, the block says so.
static inline struct block *block_at(struct block_cache *cache, uint64_t address)
{
    struct recent_block *recent = &cache->recent[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BLOCK_BITS)];
    if (recent->address != address || recent->view != cache->view)
        *recent = (struct recent_block){address, find_block(cache, address), cache->view};
    return recent->block;
}

static inline struct block *block_numbered(const struct block_cache *cache, uint32_t number)
{
    return cache->known.items[number].block;
}

struct block *link_block(struct block_cache *cache, const struct block *block, bool taken);

// The block at its end, or with `taken` at its target.
static inline struct block *block_after(struct block_cache *cache, const struct block *block, bool taken)
{
    uint32_t next = cache->links.items[block->number].next[taken];
    return next ? block_numbered(cache, next) : link_block(cache, block, taken);
}
