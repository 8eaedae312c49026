// Finds the stack that a Go thread is not running on, while a call from Go to C, or from C back to Go, joins its two
// stacks. C need not keep the frame pointers that would lead there. The BPF program runs this at the sample, and
// defines go_word(). The fields that it reads have had their places since Go 1.4.
#pragma once

#include <stdint.h>

enum { GO_OTHER_STACK = 2, GO_LARGEST_OTHER_STACK = 16 << 10 };

// What the BPF program sends. `size` bytes of the stack follow.
struct go_other_stack {
    uint32_t kind, size;
    uint64_t address;
};

#ifdef __bpf__

enum {
    GO_STACK_TOP = 8,
    GO_THREAD = 48,
    GO_SAVED_STACK_POINTER = 56
}; // in a g. An m starts with its system stack's g.

// Returns 0 if the address cannot be read.
static uint64_t go_word(uint64_t address);

// The size is 0 unless the thread is Go's and is within such a call.
static inline __attribute__((always_inline)) struct go_other_stack go_find_other_stack(uint64_t thread_pointer)
{
    struct go_other_stack other = {GO_OTHER_STACK, 0, 0};
    uint64_t running = go_word(thread_pointer - 8), thread = running ? go_word(running + GO_THREAD) : 0,
             system = thread ? go_word(thread) : 0;
    if (!system || go_word(system + GO_THREAD) != thread)
        return other;
    uint64_t owner = system, saved = go_word(system + GO_SAVED_STACK_POINTER);
    if (running == system) { // asmcgocall has put the goroutine first on the system stack.
        owner = go_word((saved - 16) / 16 * 16 + 8);
        if (!owner || go_word(owner + GO_THREAD) != thread)
            return other;
        saved = go_word(owner + GO_SAVED_STACK_POINTER);
    }
    uint64_t size = go_word(owner + GO_STACK_TOP) - saved;
    // cgocallback has left the system stack's earlier pointer where the present one points.
    if (!saved || (owner == system && go_word(saved) - saved > size))
        return other;
    other.address = saved;
    other.size = (uint32_t)(size < GO_LARGEST_OTHER_STACK ? size : GO_LARGEST_OTHER_STACK);
    return other;
}

#endif
