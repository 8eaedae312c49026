// Names addresses from symbol tables: ELF's, MiniDebugInfo, Go's and kallsyms. It also names PLT stubs.
#pragma once

#include "symbols/query.h"

// Sets `function.name` or `function_start` in each answer, and allocates the names in `arena`. `file_addresses` are the
// query's addresses in the terms of the binary's file. If they are NULL, only kallsyms is used.
void symtab_symbolize(struct symbol_query *query, struct kernel *kernel, const uint64_t *file_addresses,
                      struct arena *arena);
