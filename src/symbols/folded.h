// Finds the functions that a linker or a compiler has folded into one, because their code is identical. Their symbols
// then share an address, as the several names of one function do.
#pragma once

#include "base/arena.h"
#include "object/symbol_match.h"
#include "symbols/query.h"

// `chosen` names some code, and `twins` holds the other symbols of its place. Returns the functions that they stand
// for, which lie in `arena`; or NULL if all are names of one function.
const struct folded_functions *folded_functions_of(struct elf *code, const struct code_symbol *chosen,
                                                   const code_symbol_vector *twins, struct arena *arena);
