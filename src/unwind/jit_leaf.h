// Finds the caller of JIT code that was interrupted while it had no frame. A step by frame pointer would skip that
// caller.
#pragma once

#include "process/resolver.h"
#include "unwind/rule.h"
#include "unwind/state.h"

// Returns the rule for a state whose program counter is exact, and lies at `location` in code without a rule of its
// own. That is `frame_pointer_rule` unless something shows that the code has no frame. While recording, this reads a
// few bytes of the process's code.
const struct unwind_rule *rule_for_jit_leaf(const struct unwind_state *state, const struct resolver *resolver,
                                            const struct space_view *view, uint32_t location);
