// The names that symbol tables give: ELF's, MiniDebugInfo, Go's, kallsyms, and those of PLT stubs.
#pragma once

#include "symbols/symbolizer.h"

// Fills in each answer's `function.name` or `function_start`. The binary's file has its addresses `slide` lower than
// the query; without `use_file` only kallsyms is asked.
void name_from_symbols(struct name_query *query, struct kernel *kernel, bool use_file, uint64_t slide,
                       struct arena *arena);
