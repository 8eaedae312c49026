// Draws a differential flame graph: the colours and tooltips that diff adds to an ordinary one.
#include "render/diff.h"

#include "render/diff_tree.h"
#include "render/svg.h"

#include <math.h>

enum { SAME = 0xe6e4e0, GREW = 0xf4655c, SHRANK = 0x5c9df4, NEW = 0xf5a83d, VANISHED = 0xb48cf0 };

struct renderer {
    const struct comparison *comparison;
    const struct amount_pair *totals; // by stack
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

// Finds the stack that changed most, and follows it for as long as one callee has most of that change.
static uint32_t find_main_change(const struct diff_tree *diff)
{
    uint32_t found = EMPTY_STACK;
    double greatest = 0;
    for (uint32_t stack = 1; stack < diff->tree.stacks.nodes.count; stack++) {
        double change = fabs(noise_model_change(&diff->noise, diff->totals[stack]));
        if (change > greatest && noise_model_is_significant(&diff->noise, diff->totals[stack])) {
            greatest = change;
            found = stack;
        }
    }
    // A callee has a higher number than its caller.
    for (uint32_t stack = found + 1; found != EMPTY_STACK && stack < diff->tree.stacks.nodes.count; stack++)
        if (stack_at(&diff->tree.stacks, stack).caller == found &&
            fabs(noise_model_change(&diff->noise, diff->totals[stack])) > greatest / 2)
            found = stack;
    return found;
}

void write_diff_svg(FILE *stream, const struct comparison *comparison, const struct diff_options *options,
                    const char *title)
{
    CLEANUP(diff_tree_free) struct diff_tree diff;
    diff_tree_build(&diff, comparison, options, title);
    struct renderer renderer = {comparison, diff.totals, diff.noise, 0};
    for (size_t stack = 0; stack < diff.tree.stacks.nodes.count; stack++)
        renderer.greatest_change =
            MAX(renderer.greatest_change, fabs(noise_model_change(&diff.noise, diff.totals[stack])));
    const struct legend_entry legend[] = {{"grew", GREW},
                                          {"shrank", SHRANK},
                                          {"new", NEW},
                                          {"vanished", VANISHED},
                                          {"pale: within the noise", blend(GREW, 0.15)},
                                          {0}};
    AUTO_FREE char *summary =
        format_string("%s samples before and %s after, compared by %s. A box's width is its mean; its colour is its "
                      "change with all that it calls.%s",
                      with_commas(comparison->all.sides[BEFORE].count).text,
                      with_commas(comparison->all.sides[AFTER].count).text, options->absolute ? "cost" : "share",
                      design_has_repeats(&comparison->design) || options->are_calls
                          ? ""
                          : " One recording a side cannot show how runs vary.");
    write_styled_svg(stream, &comparison->both, &diff.tree,
                     &(struct svg_style){diff.title, summary, diff.headline.items, find_main_change(&diff), legend,
                                         colour_of, add_figures, &renderer, .jobs = 1});
}
