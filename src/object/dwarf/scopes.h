// Finds scopes: the function and the inlined calls that hold an address, and the namespaces, classes and functions
// that enclose an entry.
#pragma once

#include "object/dwarf/unit.h"

struct dwarf_names {
    const char *name, *linkage_name; // either may be NULL
    struct dwarf_place declaration;  // the entry that has `name`
    uint32_t line;                   // on which it is defined, or 0
};

// Returns an entry's names, following abstract origins and specifications. They last as long as the ELF file.
struct dwarf_names dwarf_names_of(struct dwarf_place place);

// A function, or a call that was inlined.
struct dwarf_scope {
    uint32_t outer; // the scope that this is inlined into, or NONE
    struct dwarf_names names;
    uint32_t call_file, call_line; // the call site in the outer scope
};

typedef VECTOR(struct dwarf_scope) scope_vector;

// Sets `innermost[i]` to the number in `scopes` of the one that holds `addresses[i]`, or NONE. The addresses are
// sorted. Only entries that hold one of them are decoded in full.
void dwarf_find_scopes(struct dwarf_unit *unit, const uint64_t *addresses, size_t count, uint32_t *innermost,
                       scope_vector *scopes);

// Sets `callees[i]` to the function that a call names whose last byte is at `addresses[i]`, if the unit describes one.
void dwarf_find_callees(struct dwarf_unit *unit, const uint64_t *addresses, size_t count, struct dwarf_names *callees);

// Replaces the contents of `offsets` with those of the entries around this one, outermost first, less the unit's own.
void dwarf_enclosing_entries(struct dwarf_place place, number_vector *offsets);
