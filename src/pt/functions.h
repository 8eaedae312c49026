// Where functions begin and end. A trace needs this at every new block, long before anything is named.
#pragma once

#include "symbols/kernel.h"

// What the flow of control needs to know about a place in the code.
enum trait {
    TRAIT_START = 1 << 0,     // a function's first instruction
    TRAIT_ENTRY = 1 << 1,     // a program's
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

// A zeroed one is ready. It is filled on first use, from any thread.
struct function_index {
    struct once loaded;
    VECTOR(struct function_bounds) sized, labels;
    struct arena kernel_names;
};

// In the file's own addresses, or the kernel's as recorded. Always pass one index with one binary.
struct function_bounds function_in_binary(struct function_index *index, struct binary *binary, uint64_t address);
struct function_bounds function_in_kernel(struct function_index *index, struct kernel *kernel, uint64_t address);

// What the names of the function that starts there say about it.
uint16_t function_traits(const struct function_index *index, uint64_t start);

void function_index_free(struct function_index *index);
