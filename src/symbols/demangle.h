// Demangles C++ and Rust symbols, with libiberty. Any thread may call these functions.
#pragma once

#include "base/text.h"

// Whether a symbol, which may be NULL, is C++'s or Rust's.
static inline bool is_mangled(const char *symbol)
{
    return symbol && (starts_with(symbol, "_Z") || starts_with(symbol, "_R"));
}

// Appends the readable form, or the symbol itself if it is not mangled. Suffixes that tell what the compiler made of a
// function (.cold, .part.0) stay; symbol versions, hashes and LLVM's unique suffixes go.
void demangle(const char *symbol, text_buffer *result);

// Appends the readable form of a name from a perf map, which may be a symbol or, from wasmtime, end in one.
void demangle_jit_name(const char *name, text_buffer *result);

// Returns whether the symbol uses Rust's legacy mangling, which leaves out generic arguments.
bool is_legacy_rust_symbol(const char *symbol);

// Appends the generic arguments in a function's DWARF name to its demangled name, if that lacks them.
void restore_rust_arguments(const char *dwarf_name, text_buffer *name);

// Returns "Rust", "C or C++", or NULL if the symbol does not tell.
const char *language_of_symbol(const char *symbol);
