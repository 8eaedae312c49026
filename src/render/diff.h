// Writes the changes between two profiles, as a table, a differential flame graph or the viewer's page.
#pragma once

#include "analysis/changes.h"
#include "render/text/report.h"

struct diff_options {
    const char *names[SIDE_COUNT], *summaries[SIDE_COUNT]; // printable
    struct report_options table;                           // its limit is for each direction
    struct label_options labels;
    bool absolute;
    bool are_calls; // The runs are calls in one recording.
};

void write_diff_table(FILE *stream, const struct comparison *comparison, const struct changes *changes,
                      const struct diff_options *options);

// Writes a flame graph in which a box is as wide as its mean in the two profiles, so that what vanished is drawn too.
// Its colour shows the change of its total.
void write_diff_svg(FILE *stream, const struct comparison *comparison, const struct diff_options *options,
                    const char *title);

// Writes the viewer's page, which shows the same graph and the changes of functions.
void write_diff_viewer(FILE *stream, const struct comparison *comparison, const struct diff_options *options,
                       const char *title);

// Formats one side of a pair as a share, or if `absolute` as its weight in one run.
struct short_text as_side(const struct comparison *comparison, bool absolute, struct amount_pair pair, enum side side);

// Formats a change with its sign, in percentage points or as a weight in one run.
struct short_text as_change(const struct comparison *comparison, const struct noise_model *noise,
                            struct amount_pair pair);
