// Unwinds a copy of a thread's stack by its binaries' call frame information.
#pragma once

#include "unwind/rule_cache.h"
#include "unwind/sample.h"
#include "unwind/stack.h"

// Appends the sample's user frames to `stack` and sets how it ends. `view` is the address space of the sample's
// process. Returns false, and changes nothing, if the sample lacks a copy or the registers to start from.
bool unwind_copy(struct stack *stack, const struct stack_sample *sample, struct rule_cache *rules,
                 const struct space_view *view);
