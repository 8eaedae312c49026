// Writes a call tree as text, TSV or JSON: all of it, or the callers or callees of some functions.
#pragma once

#include "analysis/tree_view.h"
#include "render/text/report.h"

// Leaves out nodes with less than `least_percentage` of the whole weight, except for the first function.
void write_tree(FILE *stream, const struct profile *profile, const struct quality *quality, struct tree_view *tree_view,
                struct report_options options, double least_percentage);

// Returns the default `least_percentage`: a two-hundredth of the view's own weight, so that a small function's tree is
// as detailed as a large one's.
double tree_default_least_percentage(const struct tree_view *tree_view);

// Appends the lines that lead to a node, in at most `width` columns. A deep node starts again at the left, after the
// number of levels that are not drawn. `is_last` says by depth whether it and its ancestors are last siblings.
void add_guides(text_buffer *text, const bool *is_last, size_t depth, size_t width);
