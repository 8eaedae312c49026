// Strips from names what changes between builds or runs, so that two profiles can be matched.
#pragma once

#include "base/text.h"

// Appends a function's or a module's name less addresses, hashes, process ids, the compiler's suffixes for copies of a
// function, and V8's marks of its tiers.
void add_normalized_name(text_buffer *text, const char *name);

// Returns the length of a root frame's name without the ids or the hash at its end, as in "server-12/13" or
// "bench-3fa9c1".
size_t normalized_root_length(const char *name);
