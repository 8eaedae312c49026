// Reads the address ranges that a DWARF entry or unit covers.
#pragma once

#include "object/dwarf/unit.h"

struct address_range {
    uint64_t start, end; // `end` is excluded
};

typedef VECTOR(struct address_range) range_vector;

// Replaces the contents of `ranges`, which the caller frees, with the entry's ranges in the file's order. Empty ranges
// and code that the linker discarded are left out. A damaged list gives the ranges that could be read, and is reported
// through dwarf_note_damage().
void dwarf_entry_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, range_vector *ranges);

// Sets `units[i]` to the index in `dwarf->units` of a unit that covers `addresses[i]`, or to NONE. The addresses must
// ascend, and both arrays have `count` items. Only units that .debug_aranges does not list are read.
void dwarf_find_units(struct dwarf *dwarf, const uint64_t *addresses, size_t count, uint32_t *units);
