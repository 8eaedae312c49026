// Finds the ELF file that a recorded process had mapped. docs/names.md lists the places in the order in which they are
// tried.
#pragma once

#include "symbols/file_search.h"

// Returns the file or, failing that, its debug file, or NULL. The target's log owns the file. Sets `*is_unverified` if
// the file is a copy of which only the size could be checked.
struct elf *code_file_find(const struct search_target *target, bool *is_unverified);
