// Applies a control transfer to a thread's stack. Calls and returns mostly pair up. This module handles the cases in
// which they do not: tail calls, longjmp, exceptions, signals, retpolines, and a trace that begins within a call.
#pragma once

#include "pt/sampler.h"

// Applies a call, return, jump or STEP_RESUME. If the stack cannot explain the step, a new trace span begins.
void apply_transfer(struct pt_sampler *sampler, struct traced_thread *thread, const struct pt_step *step);
