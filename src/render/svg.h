// Writes a flame graph as one self-contained SVG file. Write errors are left in the stream.
#pragma once

#include "analysis/quality.h"
#include "render/flame_layout.h"

#include <stdio.h>

struct svg_options {
    struct label_options labels;
    const char *title; // NULL for the recorded command
    unsigned jobs;
};

void write_svg(FILE *stream, const struct profile *profile, const struct quality *quality, struct svg_options options);

struct legend_entry {
    const char *name; // printable; NULL ends the list
    uint32_t colour;
};

// Overrides the texts and colours of a picture. A NULL member leaves that part as write_svg() has it.
struct svg_style {
    const char *title, *summary;
    const char *headline; // one more line, under the title
    uint32_t first_seen;  // A tall picture opens at this stack's box, or at that of its nearest caller that has one.
    const struct legend_entry *legend;
    // 0xRRGGBB, light enough for black text. A search leaves these colours as they are.
    uint32_t (*colour)(void *context, const struct flame_box *box);
    // Appends the printable text that follows a box's name in its tooltip, in parentheses.
    void (*add_figures)(void *context, const struct flame_box *box, text_buffer *text);
    void *context;
    unsigned jobs; // that may call those two at once; 0 counts as 1
};

// Draws a call tree of the profile, whose amounts the caller may have changed. A NULL summary is left out.
void write_styled_svg(FILE *stream, const struct profile *profile, const struct call_tree *tree,
                      const struct svg_style *style);
