// The function table that the Go runtime needs for its own tracebacks, and that stripping therefore leaves.
#pragma once

#include "object/symbol_match.h"

// Offers its functions. Returns false unless the file has a table from Go 1.16 or later.
bool go_table_offer(struct symbol_match *match, struct elf *elf);

bool is_go_binary(const struct elf *elf);
