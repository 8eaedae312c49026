// Draws a flame graph with the frames, widths and tooltips that flamegraph.pl gives it.
#pragma once

#include "base/error.h"
#include "compat/graph_options.h"
#include "compat/script_input.h"

#include <stdio.h>

// Reads all the folded stacks of an input that has not been read from, and writes the SVG. Warnings go into the input's
// remarks, and write errors are left in the stream. If the --nameattr file cannot be used, it fails and writes nothing.
// If the input has no stacks, it fails and writes a picture that says so, as the script does.
bool draw_graph(FILE *stream, struct script_input *input, const struct graph_options *options, struct error *error);
