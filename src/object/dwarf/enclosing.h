// The namespaces, classes and functions in which an entry lies.
#pragma once

#include "object/dwarf/unit.h"

// Replaces the contents of `offsets` with those of the entries around this one, outermost first, less the unit's own.
void dwarf_enclosing_entries(struct dwarf_place place, number_vector *offsets);
