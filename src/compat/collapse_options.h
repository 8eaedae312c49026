// The options of stackcollapse-perf.pl.
#pragma once

#include <stdbool.h>

struct collapse_options {
    bool pid, tid, kernel, jit, all, addresses;
    bool inlines, context; // from addr2line
    bool source_lines;     // from the text
    const char *event;     // NULL or "" for the first
    unsigned jobs;
};
