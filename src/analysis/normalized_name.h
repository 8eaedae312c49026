// Names without what changes from one build or run to the next, so that two profiles can be matched.
#pragma once

#include "base/text.h"

// Appends a function's or a module's name less addresses, hashes, process ids, the compiler's suffixes for copies of a
// function, and V8's marks of its tiers.
void add_normalized_name(text_buffer *text, const char *name);

// The length of a root frame's name less the ids or the hash at its end: "server-12/13", "bench-3fa9c1".
size_t lasting_root_length(const char *name);
