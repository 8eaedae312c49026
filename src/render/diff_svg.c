// Draws a differential flame graph: the colours and tooltips that diff adds to an ordinary one.
#include "render/diff.h"

#include "render/svg.h"

#include <math.h>

enum { SAME = 0xe6e4e0, GREW = 0xf4655c, SHRANK = 0x5c9df4, NEW = 0xf5a83d, VANISHED = 0xb48cf0 };

// The widths of one side's boxes add up to at most this.
#define SIDE_WIDTH 0x1p40

struct renderer {
    const struct comparison *comparison;
    struct amount_pair *totals; // by stack
    struct noise_model noise;
    double greatest_change;
};

static uint32_t blend(uint32_t colour, double strength)
{
    uint32_t result = 0;
    for (unsigned shift = 0; shift < 24; shift += 8)
        result |= (uint32_t)lround((SAME >> shift & 255) * (1 - strength) + (colour >> shift & 255) * strength)
                  << shift;
    return result;
}

// A real change has at least half of its colour, and noise at most a quarter.
static uint32_t colour_of(void *context, const struct flame_box *box)
{
    const struct renderer *renderer = context;
    struct amount_pair pair = renderer->totals[box->stack];
    double change = noise_model_change(&renderer->noise, pair);
    if (change == 0)
        return SAME;
    uint32_t colour = !pair.sides[BEFORE].count  ? NEW
                      : !pair.sides[AFTER].count ? VANISHED
                      : change > 0               ? GREW
                                                 : SHRANK;
    double size = colour == NEW || colour == VANISHED ? 1 : sqrt(fabs(change) / renderer->greatest_change);
    return blend(colour, noise_model_is_significant(&renderer->noise, pair) ? (1 + size) / 2 : (1 + 3 * size) / 16);
}

static void add_figures(void *context, const struct flame_box *box, text_buffer *text)
{
    const struct renderer *renderer = context;
    struct amount_pair pair = renderer->totals[box->stack];
    bool absolute = renderer->noise.absolute;
    text_format(text, "%s%s before, %s after: %s%s, %s the noise",
                !pair.sides[BEFORE].count  ? "new; "
                : !pair.sides[AFTER].count ? "vanished; "
                                           : "",
                as_side(renderer->comparison, absolute, pair, BEFORE).text,
                as_side(renderer->comparison, absolute, pair, AFTER).text,
                as_change(renderer->comparison, &renderer->noise, pair).text, absolute ? "" : " points",
                noise_model_is_significant(&renderer->noise, pair) ? "beyond" : "within");
}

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

void write_diff_svg(FILE *stream, const struct comparison *comparison, const struct diff_options *options,
                    const char *title)
{
    CLEANUP(call_tree_free) struct call_tree tree;
    struct renderer renderer = {.comparison = comparison};
    renderer.totals = changes_by_stack(&tree, &renderer.noise, comparison, options->labels, options->absolute);
    set_widths(&tree, comparison, options->absolute);
    for (size_t stack = 0; stack < tree.stacks.nodes.count; stack++)
        renderer.greatest_change =
            MAX(renderer.greatest_change, fabs(noise_model_change(&renderer.noise, renderer.totals[stack])));
    const struct legend_entry legend[] = {{"grew", GREW},
                                          {"shrank", SHRANK},
                                          {"new", NEW},
                                          {"vanished", VANISHED},
                                          {"pale: within the noise", blend(GREW, 0.15)},
                                          {0}};
    AUTO_FREE char *names = format_string("From %s to %s", options->names[BEFORE], options->names[AFTER]);
    AUTO_FREE char *summary = format_string(
        "%s samples before and %s after, compared by %s. A box's width is its mean; its colour is its "
        "change with all that it calls.%s",
        with_commas(comparison->all.sides[BEFORE].count).text, with_commas(comparison->all.sides[AFTER].count).text,
        options->absolute ? "cost" : "share",
        design_has_repeats(&comparison->design) ? "" : " One recording a side cannot show how runs vary.");
    write_styled_svg(
        stream, &comparison->both, &tree,
        &(struct svg_style){title ? title : names, summary, legend, colour_of, add_figures, &renderer, .jobs = 1});
    free(renderer.totals);
}
