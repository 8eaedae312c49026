// Writes what the viewer needs to show a comparison. The noise is judged here, so that it agrees with `perflame diff`.
#include "render/viewer/data.h"

// A verdict depends only on a pair's amounts, so they stand for it however the page numbers its stacks.
static void write_pair(struct json *json, struct amount_pair pair)
{
    json_open(json, '[');
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        json_number(json, pair.sides[side].weight);
    json_close(json, ']');
}

static int compare_pairs(const void *first, const void *second)
{
    const struct amount_pair *a = first, *b = second;
    int order = COMPARE(a->sides[BEFORE].weight, b->sides[BEFORE].weight);
    return order ? order : COMPARE(a->sides[AFTER].weight, b->sides[AFTER].weight);
}

static void write_changed_stacks(struct json *json, const struct diff_tree *diff)
{
    AUTO_FREE VECTOR(struct amount_pair) pairs = {0};
    for (size_t stack = 0; stack < diff->tree.stacks.nodes.count; stack++)
        if (noise_model_is_significant(&diff->noise, diff->totals[stack]))
            vector_push(&pairs, diff->totals[stack]);
    vector_sort(&pairs, compare_pairs);
    json_open(json, '[');
    for_each (pair, &pairs)
        if (pair == pairs.items || compare_pairs(pair - 1, pair) != 0)
            write_pair(json, *pair);
    json_close(json, ']');
}

static void write_changed_functions(struct json *json, const struct changes *functions)
{
    json_open(json, '[');
    for_each (row, &functions->rows) {
        if (row->self.is_significant)
            write_pair(json, row->self.amounts);
        if (row->total.is_significant)
            write_pair(json, row->total.amounts);
    }
    json_close(json, ']');
}

void viewer_write_comparison(struct json *json, const struct viewer_comparison *comparison)
{
    json_open(json, '{');
    json_open(json_key(json, "sides"), '[');
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        json_open(json, '{');
        json_string(json_key(json, "name"), comparison->options->names[side]);
        json_string(json_key(json, "summary"), comparison->options->summaries[side]);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_bool(json_key(json, "absolute"), comparison->options->absolute);
    json_string(json_key(json, "headline"), comparison->diff->headline.items);
    write_changed_stacks(json_key(json, "changedStacks"), comparison->diff);
    json_key(json, "changedFunctions");
    if (comparison->options->labels.lines)
        json_string(json, NULL);
    else
        write_changed_functions(json, &comparison->diff->functions);
    json_close(json, '}');
}
