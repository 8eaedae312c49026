// Which function, and which calls inlined into it, hold an address.
#pragma once

#include "object/dwarf/unit.h"

struct entry_names {
    const char *name, *linkage_name; // either may be NULL
    struct dwarf_place declaration;  // the entry that has `name`
};

// Follows abstract origins and specifications.
struct entry_names dwarf_names_of(struct dwarf_place place);

struct scope {
    uint32_t outer; // the scope that this is inlined into, or NONE
    struct entry_names names;
    uint32_t call_file, call_line; // where, in the outer one
};

typedef VECTOR(struct scope) scope_vector;

// Sets `innermost[i]` to the number in `scopes` of the one that holds `addresses[i]`, or NONE. The addresses are
// sorted. Only entries that hold one of them are decoded in full.
void dwarf_find_scopes(struct dwarf_unit *unit, const uint64_t *addresses, size_t count, uint32_t *innermost,
                       scope_vector *scopes);
