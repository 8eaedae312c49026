// Reads the address ranges that a DWARF entry or unit covers.
#pragma once

#include "object/dwarf/unit.h"

struct address_range {
    uint64_t start, end;
};

typedef VECTOR(struct address_range) range_vector;

// Replaces the contents of `ranges` with the entry's. Code that the linker discarded is left out.
void dwarf_entry_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, range_vector *ranges);

// Sets `units[i]` to the number of the unit that covers `addresses[i]`, or NONE. The addresses are sorted.
void dwarf_find_units(struct dwarf *dwarf, const uint64_t *addresses, size_t count, uint32_t *units);
