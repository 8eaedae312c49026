// Unwinds the frames of compiled methods and of stubs. At a call that the VM has described, a frame has its blob's
// size. Anywhere else, the emulator finds where it ends.
#pragma once

#include "runtime/hotspot/unwinder.h"

// Appends the frames for a program counter in any blob but the interpreter, and steps to their caller.
enum step_result compiled_step(struct hotspot_unwinder *unwinder, struct unwind_state *state, struct blob *blob,
                               number_vector *frames);
