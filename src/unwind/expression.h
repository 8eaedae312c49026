// DWARF expressions, as far as call frame information uses them.
#pragma once

#include "unwind/state.h"

// `cfa`, unless NULL, is on the stack at the start.
bool evaluate_expression(struct unwind_state *state, const struct register_rule *register_rule, const uint64_t *cfa,
                         uint64_t *result);
