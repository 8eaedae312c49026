// A flame graph as one self-contained SVG file.
#pragma once

#include "profile/labels.h"
#include "profile/quality.h"

#include <stdio.h>

struct svg_options {
    struct label_options labels;
    const char *title; // NULL for the recorded command
};

void write_svg(FILE *stream, const struct profile *profile, const struct quality *quality, struct svg_options options);
