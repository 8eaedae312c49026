// Colours frames with flamegraph.pl's palettes. The colours are the script's own, except for the shades that --hash and
// --random pick.
#pragma once

#include "base/random.h"
#include "base/string_table.h"
#include "compat/graph_frames.h"

bool is_palette(const char *name);

// Gives the top and the bottom of the background as CSS colours. Returns false if there is no background of that name.
bool find_background(const struct graph_options *options, const char *colours[2]);

struct palette {
    const struct graph_options *options;
    struct random random;
    // For --cp: what palette.map has, and what is to be added.
    struct string_table names; // each with its terminator
    string_vector colours;
    struct arena arena;
};

void palette_open(struct palette *palette, const struct graph_options *options);
void add_frame_colour(text_buffer *text, struct palette *palette, const struct graph_frame *frame,
                      double greatest_change);

// Saves palette.map for --cp, and frees the palette.
void palette_close(struct palette *palette, struct remarks *remarks);
