// Finds where functions begin and end, and which of them affect the stack in unusual ways. The decoder needs this for
// each new block, long before addresses are symbolized.
#pragma once

#include "symbols/kernel.h"

// What the flow of control needs to know about a place in the code.
enum trait {
    TRAIT_START = 1 << 0,     // a function's first instruction
    TRAIT_ENTRY = 1 << 1,     // a program's entry point
    TRAIT_UNBOUNDED = 1 << 2, // nothing tells this file's functions apart
    TRAIT_KERNEL = 1 << 3,
    TRAIT_COLD = 1 << 4, // a part that the compiler moved out of a function
    TRAIT_SETJMP = 1 << 5,
    TRAIT_UNWINDER = 1 << 6, // it jumps to a caller further down
    TRAIT_CLONE = 1 << 7,    // threads begin in it
    TRAIT_SCHEDULER = 1 << 8,
    TRAIT_SWITCH = 1 << 9, // the kernel enters it in one thread and leaves it in another
};

struct function_bounds {
    uint64_t start, end; // equal if they are unknown
    const char *name;    // or NULL
};

// The functions of one binary. A zeroed index is ready, and any thread may fill it on first use.
struct function_index {
    struct once loaded;
    VECTOR(struct function_bounds) sized, unsized;
    struct arena kernel_names;
};

// These return the function around an address, which is the ELF file's own or the kernel's as recorded. Always pass the
// same binary with one index.
struct function_bounds function_in_binary(struct function_index *index, struct binary *binary, uint64_t address);
struct function_bounds function_in_kernel(struct function_index *index, struct kernel *kernel, uint64_t address);

// Returns the traits that follow from the names of the function at `start`. The index must have been filled.
uint16_t function_traits(const struct function_index *index, uint64_t start);

void function_index_free(struct function_index *index);
