// The step from a frame to its caller.
#pragma once

#include "unwind/state.h"

enum step_result { STEP_TAKEN, STEP_AT_ENTRY, STEP_OFF_COPY, STEP_FAILED };

// Starts at a sample's innermost frame. `registers` holds those in `mask`, in perf's order, and `stack` is the memory
// from the stack pointer on. Returns false without the program counter and the stack pointer.
bool unwind_begin(struct unwind_state *state, const struct architecture *architecture, uint64_t mask,
                  struct cursor registers, struct cursor stack);

// Applies the frame's rule. After STEP_TAKEN the state is the caller's; after any other result it is unspecified.
enum step_result unwind_step(struct unwind_state *state, const struct unwind_rule *rule);
