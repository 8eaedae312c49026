// Adds what DWARF knows to the names from symbol tables: inlined frames, source lines, and Rust's generic arguments. It
// works on one compilation unit at a time.
#pragma once

#include "base/text.h"
#include "object/dwarf/unit.h"
#include "symbols/query.h"

// The addresses of a query that lie in one unit.
struct unit_query {
    uint64_t order; // the symbolizer reads units in this order
    struct binary *binary;
    struct dwarf_unit *unit;
    number_vector addresses;               // sorted, in the file's own terms
    VECTOR(struct address_frames *) names; // the answer to fill in for each address
    bool wants_callees;
};

struct dwarf_function_name {
    struct dwarf_function_key {
        const char *name;
        const void *identity; // its linkage name, or else its declaration
    } key;
    const char *readable;
};

_Static_assert(sizeof(struct dwarf_function_key) == 2 * sizeof(void *), "a hash key has no padding");

// One thread's state. Set `arena`, which is borrowed and receives the answers, and zero the rest.
struct dwarf_symbolizer {
    struct arena *arena;
    TABLE(struct dwarf_function_name) functions;
    text_buffer text;
    bool in_cxx;
};

// Completes the answers, after symtab_demangle() has run. Damaged debug info is noted on its ELF file.
void dwarf_symbolize(struct dwarf_symbolizer *symbolizer, const struct unit_query *query,
                     const struct symbol_query_options *options);
void dwarf_symbolizer_free(struct dwarf_symbolizer *symbolizer);
