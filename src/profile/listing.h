// The instructions of one function, with the source that each comes from. Texts and frames are those of a profile.
#pragma once

#include "profile/profile.h"

struct listed_instruction {
    uint64_t address;
    uint32_t size;
    uint32_t text;   // 0 if the code cannot be read, in which case only addresses with samples are listed
    uint32_t chain;  // in `chains`
    uint32_t target; // the instruction to which it jumps; NONE if that is not in the listing, or it is no jump
    bool goes_on;    // The next instruction may follow this one.
    bool jumps_indirectly;
    bool is_padding;
};

struct listing {
    VECTOR(struct listed_instruction) instructions; // by address
    struct stack_tree chains;                       // the function's frame, and on top of it those that are inlined
    uint64_t slide; // A frame's address is its instruction's plus this. It is 0 outside the kernel.
};

// Returns the number of the instruction that holds the address, or NONE.
static inline uint32_t listing_find(const struct listing *listing, uint64_t address)
{
    const struct listed_instruction *all = listing->instructions.items;
    size_t after = count_up_to(all, listing->instructions.count, sizeof *all, address);
    return after && address - all[after - 1].address < all[after - 1].size ? (uint32_t)after - 1 : NONE;
}

static inline bool listing_has_code(const struct listing *listing)
{
    for_each (instruction, &listing->instructions)
        if (instruction->text)
            return true;
    return false;
}

static inline void listing_free(struct listing *listing)
{
    vector_free(&listing->instructions);
    stack_tree_free(&listing->chains);
}
