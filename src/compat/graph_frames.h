// Lays out lines of folded stacks as flamegraph.pl does. It sorts whole lines and merges only neighbours, so one
// function can get two frames under one caller.
#pragma once

#include "base/arena.h"
#include "compat/graph_options.h"
#include "compat/perl.h"

struct graph_frame {
    struct cursor name; // empty for the root
    double start, end;
    double change; // of its own count, from the first column to the second
    bool has_change;
    bool replaced;
    uint32_t depth;
    uint32_t previous; // the frame before it at this depth, or NONE
};

struct graph_frames {
    VECTOR(struct graph_frame) list; // those that are wide enough, with some that are replaced
    double sum, total;               // of the input, and of the picture
    double greatest_change;
    uint32_t depth;
    struct arena arena;
};

// The frames' names point into the text, which must outlive them. Free them with graph_frames_free().
void graph_frames_build(struct graph_frames *frames, struct bytes text, const struct graph_options *options,
                        struct remarks *remarks);
void graph_frames_free(struct graph_frames *frames);
