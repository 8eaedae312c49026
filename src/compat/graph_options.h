// The options of flamegraph.pl, which its layout, its palettes and its drawing share.
#pragma once

#include <stdbool.h>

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
