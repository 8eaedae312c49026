// Unwinds Go on x86-64. The runtime runs its own work, C and the vdso on a thread's system stack, and the goroutine
// that asked for them is then on another stack, outside the copy. Only the frame pointers lead from the one to the
// other.
#pragma once

#include "unwind/rule_cache.h"
#include "unwind/sample.h"

// Ends a stack whose last frame is Go's, and has `rule`, without reading beyond the copy. It adds the frames that the
// kernel found by their frame pointers at the moment of the sample. Returns false, and changes nothing, if the stack
// goes on in the copy or those frames are not proven to be its callers.
bool go_end_stack(struct stack *stack, const struct unwind_state *state, const struct unwind_rule *rule,
                  const struct stack_sample *sample, struct rule_cache *rules, const struct space_view *view);
