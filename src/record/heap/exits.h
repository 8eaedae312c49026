// Finds the instructions at which an allocator's functions have their results, so that no return probe is needed. A
// return probe rewrites the return address, and the kernel kills a thread that meets a second one on a higher stack, as
// in a signal handler.
#pragma once

#include "object/x86_decoder.h"
#include "symbols/binary.h"

// Both lists are of addresses, as the binary's symbols count, and hold each once.
struct allocator_exits {
    number_vector returns; // `ret` instructions
    number_vector fills;   // tail calls of memset() or memcpy(), which return their first argument
};

// Finds the exits of the x86-64 functions at `entries`, and of all in the binary that those jump to. A call that leaves
// by a function pointer or for another file passes none of them.
void allocator_exits_find(const struct x86_decoder *decoder, struct binary *binary, const number_vector *entries,
                          struct allocator_exits *exits);

void allocator_exits_free(struct allocator_exits *exits);

// Returns the address of a function that the file exports, or that a static program has; or 0.
uint64_t allocator_symbol(struct elf *elf, const char *name);
