// Turns addresses into function names, inlined frames and source lines. It takes all the addresses of a profile at
// once, and works on all cores.
#pragma once

#include "symbols/query.h"

// Compares the pointers and not the text, which is enough to merge neighbouring addresses of one function.
bool equal_address_frames(const struct address_frames *a, const struct address_frames *b);

// Inflates the debug info of a binary that will be queried for lines or inlined frames. That is slow and cannot be
// split, so it is best done while other cores have work. Returns whether this call did any of it.
bool symbolizer_inflate_early(struct binary *binary);

// Answers the queries. It cannot fail: an address that nothing names gets a NULL name. The answers point into the
// binaries' files and into `arenas`, of which there must be one for each job.
void symbolize_queries(struct symbol_query *queries, size_t count, struct kernel *kernel,
                       struct symbol_query_options options, struct arena *arenas);
