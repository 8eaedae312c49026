// Draws a flame graph with the frames, widths and tooltips that flamegraph.pl gives it.
#pragma once

#include "base/error.h"
#include "compat/graph_options.h"
#include "compat/script_input.h"

#include <stdio.h>

// Fails, and writes a picture that says so, if the input has no stacks.
bool draw_graph(FILE *stream, struct script_input *input, const struct graph_options *options, struct error *error);
