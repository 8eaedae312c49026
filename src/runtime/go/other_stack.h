// Finds the stack that a Go thread is not running on, while a call from Go to C, or from C back to Go, joins its two
// stacks. C need not keep the frame pointers that would lead there. The BPF program runs this at the sample, and
// defines go_word(). The fields that it reads have had their places since Go 1.4.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct stack_range {
    uint64_t start, end;
};

// These are offsets in a g. An m starts with the g of its system stack.
enum { GO_STACK_TOP = 8, GO_THREAD = 48, GO_SAVED_STACK_POINTER = 56 };

// Returns 0 if the address cannot be read.
static uint64_t go_word(uint64_t address);

// All three are 0 unless the thread is Go's.
struct go_thread {
    uint64_t m, running_g, system_g;
};

static inline __attribute__((always_inline)) struct go_thread go_thread_of(uint64_t running)
{
    uint64_t thread = running ? go_word(running + GO_THREAD) : 0, system = thread ? go_word(thread) : 0;
    return system && go_word(system + GO_THREAD) == thread ? (struct go_thread){thread, running, system}
                                                           : (struct go_thread){0, 0, 0};
}

static inline __attribute__((always_inline)) struct go_thread go_find_thread(uint64_t thread_pointer)
{
    return go_thread_of(go_word(thread_pointer - 8));
}

// Where C has thread-local variables too, the g may be anywhere among them, but Go code also keeps it in r14. A g lies
// above the executable's code or above 4 GB. Most other numbers do not, which spares reads that would fault.
static inline __attribute__((always_inline)) bool go_code_is_running(uint64_t r14, uint64_t stack_pointer,
                                                                     uint64_t code_end)
{
    return (r14 > code_end || r14 > UINT32_MAX) && stack_pointer < go_word(r14 + GO_STACK_TOP) &&
           go_word(r14) <= stack_pointer && go_thread_of(r14).m;
}

// The range is empty unless the thread is Go's and is within such a call.
static inline __attribute__((always_inline)) struct stack_range go_find_other_stack(struct go_thread go)
{
    const struct stack_range none = {0, 0};
    uint64_t thread = go.m, running = go.running_g, system = go.system_g;
    if (!thread)
        return none;
    uint64_t owner = system, saved = go_word(system + GO_SAVED_STACK_POINTER);
    if (running == system) { // asmcgocall has put the goroutine first on the system stack.
        owner = go_word((saved - 16) / 16 * 16 + 8);
        if (!owner || go_word(owner + GO_THREAD) != thread)
            return none;
        saved = go_word(owner + GO_SAVED_STACK_POINTER);
    }
    uint64_t top = go_word(owner + GO_STACK_TOP);
    // cgocallback has left the system stack's earlier pointer where the present one points.
    return !saved || (owner == system && go_word(saved) - saved > top - saved) ? none
                                                                               : (struct stack_range){saved, top};
}
