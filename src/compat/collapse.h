// stackcollapse-perf.pl's output, byte for byte: from the text of `perf script` to folded stacks.
#pragma once

#include "compat/feed.h"

#include <stdio.h>

struct collapse_options {
    bool pid, tid, kernel, jit, all, addresses;
    bool inlines, context; // from addr2line
    bool source_lines;     // from the text
    const char *event;     // NULL or "" for the first
    unsigned jobs;
};

void collapse_perf(FILE *stream, struct feed *feed, const struct collapse_options *options);
