#include "render/diff_tree.h"

#include "render/text/printer.h"

#include <math.h>

// The widths of one side's boxes add up to at most this.
#define SIDE_WIDTH 0x1p40

enum { CHANGES_NAMED = 3, NAME_COLUMNS = 36 };

// Gives each side the same width, or for costs the same width for each unit of weight in a run.
static void set_widths(struct call_tree *tree, const struct comparison *comparison, bool absolute)
{
    const struct design *design = &comparison->design;
    double widest = fmax(cost_per_run(design, comparison->all, BEFORE), cost_per_run(design, comparison->all, AFTER));
    for_each (sample, &tree->samples) {
        double whole =
            absolute ? widest * design->runs[sample->event] : (double)comparison->all.sides[sample->event].weight;
        sample->amount.weight = (uint64_t)(SIDE_WIDTH * (double)sample->amount.weight / fmax(whole, 1));
    }
}

// Changes of self come first, because a caller only repeats what happened in its callees.
static int compare_sizes(const void *first, const void *second)
{
    const struct change *a = *(const struct change *const *)first, *b = *(const struct change *const *)second;
    int order = COMPARE(b->self.is_significant, a->self.is_significant);
    order = order ? order : COMPARE(fabs(leading_measure(b)->change), fabs(leading_measure(a)->change));
    return order ? order : COMPARE(a, b);
}

// A chain of callers changes as one, and the first of them stands for all.
static bool repeats(const struct change *row, const struct change *earlier)
{
    return !row->self.is_significant && fabs(row->total.change - earlier->total.change) < fabs(row->total.change) / 10;
}

static void make_headline(struct diff_tree *diff, const struct comparison *comparison)
{
    const struct noise_model *noise = &diff->functions.noise;
    AUTO_FREE VECTOR(const struct change *) rows = {0};
    AUTO_FREE text_buffer name = {0};
    for_each (row, &diff->functions.rows)
        if (leading_measure(row)->is_significant)
            vector_push(&rows, row);
    vector_sort(&rows, compare_sizes);
    text_add(&diff->headline, !rows.count       ? "No function changed beyond the noise"
                              : noise->absolute ? "Largest changes: "
                                                : "Largest changes, in points: ");
    for (size_t i = 0, named = 0; i < rows.count && named < CHANGES_NAMED; i++) {
        const struct change *row = rows.items[i];
        bool is_repeated = false;
        // The rows just before are the nearest in size, so a repeat is found at once.
        for (size_t earlier = i; earlier > 0 && !is_repeated; earlier--)
            is_repeated = repeats(row, rows.items[earlier - 1]);
        if (is_repeated)
            continue;
        text_cut(&name, 0);
        text_add_printable(&name, row->name);
        text_add(&diff->headline, named++ ? ", " : "");
        add_fitted(&diff->headline, name.items, NAME_COLUMNS);
        text_format(&diff->headline, " %s%s", as_change(comparison, noise, leading_measure(row)->amounts).text,
                    row->self.is_significant ? "" : " with its callees");
    }
}

void diff_tree_build(struct diff_tree *diff, const struct comparison *comparison, const struct diff_options *options,
                     const char *title)
{
    *diff = (struct diff_tree){0};
    diff->title =
        title ? copy_string(title) : format_string("From %s to %s", options->names[BEFORE], options->names[AFTER]);
    diff->totals = changes_by_stack(&diff->tree, &diff->noise, comparison, options->labels, options->absolute);
    set_widths(&diff->tree, comparison, options->absolute);
    changes_build(&diff->functions, comparison, BY_FUNCTION, options->absolute);
    make_headline(diff, comparison);
}

void diff_tree_free(struct diff_tree *diff)
{
    call_tree_free(&diff->tree);
    free(diff->totals);
    changes_free(&diff->functions);
    free(diff->title);
    vector_free(&diff->headline);
}
