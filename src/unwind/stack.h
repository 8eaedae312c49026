// The stack of one sample, as the walker finds it.
#pragma once

#include "profile/profile.h"

// A frame that was unwound from a stack copy.
struct unwound_frame {
    uint64_t address;       // within the instruction: the program counter, or the return address less one
    uint64_t stack_pointer; // 0 when unknown
};

typedef VECTOR(struct unwound_frame) unwound_vector;

// All lists start at the leaf.
struct stack {
    index_vector locations; // numbers in the walker's resolver; never empty
    size_t kernel_depth;    // how many of them are the kernel's
    unwound_vector unwound; // those of the following frames that came from a stack copy
    number_vector foreign;  // room for what a foreign unwinder makes of one frame
    bool keeps_addresses;
    number_vector addresses; // if kept: the address of each location, as in struct unwound_frame
    // Only names can show that a chain of frame pointers is complete, so until then it counts as broken.
    enum stack_end end;
    bool misses_caller; // The leaf had not set up its frame pointer.
    bool is_rewound;    // The user leaf was moved back to the call of rt_sigreturn.
};

static inline void stack_add_frame(struct stack *stack, uint32_t location, uint64_t address)
{
    vector_push(&stack->locations, location);
    if (stack->keeps_addresses)
        vector_push(&stack->addresses, address);
}

// Whether the stack ends because its copy does.
static inline bool stack_outgrew_copy(const struct stack *stack)
{
    return stack->end == STACK_COPY_ENDED || stack->end == STACK_COPY_STOPPED;
}
