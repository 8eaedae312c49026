// Unwinds the frames of the template interpreter. Each holds its method and its bytecode pointer below rbp.
#pragma once

#include "runtime/hotspot/unwinder.h"

// Appends the frame whose program counter is in the interpreter's blob, and steps to its caller.
enum step_result interpreted_step(struct hotspot_unwinder *unwinder, struct unwind_state *state,
                                  const struct blob *blob, number_vector *frames);
