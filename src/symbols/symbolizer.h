// Names, inlined frames and lines for all the addresses of a profile at once, on all cores.
#pragma once

#include "base/progress.h"
#include "symbols/kernel.h"

struct source_frame {
    const char *name; // demangled; NULL if unknown
    const char *file; // NULL if unknown or not asked for
    uint32_t line;
};

struct code_name {
    struct source_frame function;
    struct source_frame *inlined; // outermost first
    uint32_t inlined_count;
    uint64_t function_start; // from the call frame information, if the function has no name; else 0
};

// Compares pointers and not text, which is enough for neighbours in one function.
bool equal_code_names(const struct code_name *a, const struct code_name *b);

struct name_query {
    struct binary *binary;
    // Sorted and distinct. They are the ELF file's own, the kernel's as recorded, or a module's from RELOCATABLE_BASE
    // on.
    number_vector addresses;
    // The answer.
    struct code_name *names;
    const char *language; // or NULL
    const struct kallsyms_source *kallsyms;
    bool has_symbols, has_debug_info;
};

struct name_options {
    bool inlined, lines;
    unsigned jobs;
    const struct progress *progress;
};

// The answers lie in the binaries' files and in `arenas`, of which there must be one per job.
void name_code(struct name_query *queries, size_t count, struct kernel *kernel, struct name_options options,
               struct arena *arenas);
