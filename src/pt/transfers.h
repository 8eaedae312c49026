// What each step does to a thread's stack. Calls and returns mostly pair up, and this is about when they do not: tail
// calls, longjmp, exceptions, signals, retpolines, and a trace that begins in the middle.
#pragma once

#include "pt/sampler.h"

// For a step of the code's own, or STEP_RESUME.
void take_transfer(struct sampler *sampler, struct traced_thread *thread, const struct step *step);
