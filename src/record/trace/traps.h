// Mends samples that fall within a probe. While the kernel handles one, the thread's program counter lies just past the
// breakpoint, or in a copy of the instruction, and its stack could not be unwound from there.
#pragma once

#include "process/tasks.h"

struct trap_place {
    uint64_t address, stack_pointer;
};

struct single_step {
    uint64_t time, address;
    uint32_t tid;
};

// The latest hits. A zeroed one is empty.
struct traps {
    TABLE(struct trap_place) places;
    VECTOR(struct single_step) steps;
};

// `step` is ignored unless the instruction is stepped.
void traps_note(struct traps *traps, struct trap_place place, bool is_stepped, struct single_step step);

// Forgets old hits. Call it when the samples of those so far have been read.
void traps_trim(struct traps *traps);

// Returns the address in the program at which a sampled thread really is.
uint64_t traps_true_address(const struct traps *traps, const struct tasks *tasks, uint32_t pid,
                            struct single_step sample, uint64_t stack_pointer);

void traps_free(struct traps *traps);
