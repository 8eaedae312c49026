// Turns addresses into function names, inlined frames and source lines. It takes all the addresses of a profile at
// once, and works on all cores.
#pragma once

#include "symbols/query.h"

// Compares the pointers and not the text, which is enough to merge neighbouring addresses of one function.
bool equal_code_names(const struct code_name *a, const struct code_name *b);

// Answers the queries. It cannot fail: an address that nothing names gets a NULL name. The answers point into the
// binaries' files and into `arenas`, of which there must be one for each job.
void name_code(struct name_query *queries, size_t count, struct kernel *kernel, struct name_options options,
               struct arena *arenas);
