// What one unit of DWARF adds to the names from symbol tables: inlined frames, lines, and Rust's generic arguments.
#pragma once

#include "base/text.h"
#include "object/dwarf/unit.h"
#include "symbols/symbolizer.h"

struct unit_query {
    struct binary *binary;
    struct dwarf_unit *unit;
    number_vector addresses; // sorted, in the file's own terms
    VECTOR(struct code_name *) names;
};

struct known_function {
    struct function_key {
        const char *name;
        const void *identity; // its linkage name, or else its declaration
    } key;
    const char *readable;
};

// One thread's state. Set `arena`; the rest starts zeroed.
struct debug_namer {
    struct arena *arena;
    TABLE(struct known_function) functions;
    text_buffer text;
    bool in_cxx;
};

void name_from_debug_info(struct debug_namer *namer, const struct unit_query *query,
                          const struct name_options *options);
void debug_namer_free(struct debug_namer *namer);
