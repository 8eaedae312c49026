// A flame graph with the frames, widths and tooltips that flamegraph.pl gives it.
#pragma once

#include "base/error.h"
#include "compat/feed.h"

#include <stdio.h>

#define GRAPH_MARGIN 10.0

struct graph_options {
    const char *title, *subtitle, *notes, *encoding; // may be NULL
    const char *font, *count_name, *name_type;
    const char *palette, *background; // the second may be NULL
    const char *attributes_path;      // or NULL
    long width, frame_height;
    double font_size, font_width;
    double least_width; // in pixels, or else in percent
    bool least_width_is_share;
    double total, factor; // a total of 0 is the input's
    bool hash, random, keeps_palette;
    bool reverse, inverted, chart, negate;
};

// Fails, and writes a picture that says so, if the input has no stacks.
bool draw_graph(FILE *stream, struct feed *feed, const struct graph_options *options, struct error *error);
