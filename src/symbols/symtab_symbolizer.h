// Names addresses from symbol tables: ELF's, MiniDebugInfo, Go's and kallsyms. It also names PLT stubs.
#pragma once

#include "symbols/query.h"

// Sets `function.name`, as it is mangled, or `function_start` in each answer. `file_addresses` are the query's
// addresses in the terms of the binary's file. If they are NULL, only kallsyms is used.
void symtab_symbolize(struct symbol_query *query, struct kernel *kernel, const uint64_t *file_addresses,
                      struct arena *arena);

// Replaces the names of such answers by demangled ones in `arena`. Threads may share the answers of one query among
// them.
void symtab_demangle(struct address_frames *answers, size_t count, struct arena *arena);

// Returns the variable or function that holds each sorted address of the binary's file, as an array to free(). Its name
// is NULL if there is none. The binary's code must have been found.
struct code_symbol *symtab_referenced_symbols(struct binary *binary, const number_vector *addresses);

// Returns the bounds of the function at each sorted address, as an array to free(). They are empty where they are not
// known. The binary's code must have been found.
struct code_symbol *symtab_function_ranges(struct binary *binary, const number_vector *addresses);
