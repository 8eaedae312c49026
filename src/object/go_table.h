// Reads Go's function table, .gopclntab. The Go runtime needs it for tracebacks, so stripped binaries still have it.
#pragma once

#include "object/symbol_match.h"

// Offers the table's functions to the match. Returns false unless the file has a table from Go 1.16 or later.
bool go_table_offer(struct symbol_match *match, struct elf *elf);

bool is_go_binary(const struct elf *elf);
