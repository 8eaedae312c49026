// A call tree as text: all of it, or what lies above or below some functions.
#pragma once

#include "analysis/outline.h"
#include "render/text/report.h"

// Branches with less than `least_percentage` of the whole are left out, but for the first function.
void write_tree(FILE *stream, const struct profile *profile, const struct quality *quality, struct outline *outline,
                struct report_options options, double least_percentage);

// A two-hundredth of the outline's own weight, so that a small function's tree is as detailed as a large one's.
double least_for_people(const struct outline *outline);

// Appends the lines that lead to a branch, in at most `width` columns. A deep one starts again at the left, after the
// number of levels that are not drawn. `is_last` is by depth, for it and its ancestors.
void add_guides(text_buffer *text, const bool *is_last, size_t depth, size_t width);
