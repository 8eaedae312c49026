// Attributes the time and the instructions between two steps: exactly, to the innermost call, or as samples, to the
// instructions on which they fall.
#pragma once

#include "pt/blocks.h"
#include "pt/steps.h"
#include "pt/thread_stack.h"

// The replay's position in a path.
struct path_cursor {
    const struct pt_path *path;
    size_t step;
    uint64_t instructions; // attributed so far
    size_t run;
    uint64_t run_start; // the number of instructions before that run
};

struct pt_sampler {
    struct thread_stacks *stacks;
    struct block_cache cache; // the caller enters it for the current thread
};

// Advances the thread and the cursor to the step's time and instruction count, and attributes the difference.
void sampler_advance(struct pt_sampler *sampler, struct traced_thread *thread, struct path_cursor *cursor,
                     const struct pt_step *step);

// Returns the number of the location of an address in the current thread, in the result's resolver.
uint32_t sampler_location(struct pt_sampler *sampler, uint64_t address);
