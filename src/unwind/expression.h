// Evaluates DWARF expressions, as far as call frame information uses them.
#pragma once

#include "unwind/state.h"

// Evaluates a rule's expression, with `*cfa` pushed first unless that is NULL. Returns false if the expression is
// damaged or unsupported, or needs a register or memory that the state lacks.
bool unwind_evaluate(struct unwind_state *state, const struct register_rule *register_rule, const uint64_t *cfa,
                     uint64_t *result);
