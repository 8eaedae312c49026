// The questions that the symbolizer takes and the answers that it gives.
#pragma once

#include "base/progress.h"
#include "symbols/kernel.h"

struct source_frame {
    const char *name; // demangled; NULL if unknown
    const char *file; // NULL if unknown or not asked for
    uint32_t line, start_line;
};

// Functions whose code is identical, and has been folded into one copy.
struct folded_functions {
    const char *joined; // "a | b"
    const char **names; // sorted
    size_t count;
};

// The frames at one address.
struct address_frames {
    struct source_frame function;
    struct source_frame *inlined; // outermost first
    uint32_t inlined_count;
    uint64_t function_start; // from the call frame information, if the function has no name; else 0
    // If the code is several functions', `function` has their joined names, and the rest describes `described`.
    const struct folded_functions *folded;
    const char *described;
    const char *callee; // what a call here names, if the binary has folded functions and its debug info says; or NULL
};

// All the addresses to symbolize in one binary. Set `binary` and `addresses`, and zero the rest.
struct symbol_query {
    struct binary *binary;
    // Sorted and distinct. They are the ELF file's own, the kernel's as recorded, or a kernel module's from
    // RELOCATABLE_BASE on.
    number_vector addresses;
    // The answer.
    struct address_frames *names;           // one for each address
    const char *language;                   // or NULL
    const struct kallsyms_source *kallsyms; // the table that gave the names, or NULL
    bool has_symbols, has_debug_info;       // exported symbols alone do not count as symbols
    bool has_folded_functions;              // among these addresses
};

struct symbol_query_options {
    bool inlined, lines;
    unsigned jobs; // at least 1
    const struct progress *progress;
};
