// Writes what the viewer needs to show a comparison. The noise is judged here, so that it agrees with `perflame diff`.
#include "render/viewer/data.h"

// Marks the stacks that changed beyond the noise, and their callers. Returns an array to free().
static bool *mark_changed_paths(const struct diff_tree *diff)
{
    const struct stack_tree *stacks = &diff->tree.stacks;
    bool *marks = allocate(stacks->nodes.count, sizeof *marks);
    marks[EMPTY_STACK] = true;
    for (uint32_t stack = (uint32_t)stacks->nodes.count - 1; stack != EMPTY_STACK; stack--) {
        marks[stack] |= noise_model_is_significant(&diff->noise, diff->totals[stack]);
        marks[stack_at(stacks, stack).caller] |= marks[stack];
    }
    return marks;
}

// The page numbers its stacks in its own way, so it finds these by the labels on the way to them.
static void write_changed_stacks(struct json *json, const struct diff_tree *diff)
{
    const struct stack_tree *stacks = &diff->tree.stacks;
    AUTO_FREE bool *marks = mark_changed_paths(diff);
    AUTO_FREE uint32_t *numbers = allocate(stacks->nodes.count, sizeof *numbers);
    CLEANUP(string_table_free) struct string_table labels = {0};
    json_open(json, '{');
    json_open(json_key(json, "nodes"), '[');
    for (uint32_t stack = EMPTY_STACK, count = 0; stack < stacks->nodes.count; stack++) {
        if (!marks[stack])
            continue;
        struct stack_node node = stack_at(stacks, stack);
        bool is_root = stack == EMPTY_STACK;
        numbers[stack] = count++;
        json_open(json, '[');
        json_number(json, is_root ? 0 : numbers[node.caller]);
        json_number(json, intern_string(&labels, is_root ? "" : string_at(&diff->tree.labels, node.frame)));
        json_bool(json, noise_model_is_significant(&diff->noise, diff->totals[stack]));
        json_close(json, ']');
    }
    json_close(json, ']');
    json_open(json_key(json, "labels"), '[');
    for (uint32_t label = 0; label < string_count(&labels); label++)
        json_string(json, string_at(&labels, label));
    json_close(json, ']');
    json_close(json, '}');
}

static void write_changed_functions(struct json *json, const struct changes *functions)
{
    json_open(json, '[');
    for_each (row, &functions->rows) {
        if (!row->self.is_significant && !row->total.is_significant)
            continue;
        json_open(json, '{');
        json_string(json_key(json, "name"), row->name);
        json_bool(json_key(json, "self"), row->self.is_significant);
        json_bool(json_key(json, "total"), row->total.is_significant);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void viewer_write_comparison(struct json *json, const struct viewer_comparison *comparison)
{
    const struct design *design = comparison->diff->noise.design;
    json_open(json, '{');
    json_open(json_key(json, "sides"), '[');
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        json_open(json, '{');
        json_string(json_key(json, "name"), comparison->options->names[side]);
        json_string(json_key(json, "summary"), comparison->options->summaries[side]);
        json_number(json_key(json, "runs"), design->runs[side]);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_bool(json_key(json, "absolute"), comparison->options->absolute);
    json_bool(json_key(json, "hasRepeats"), design_has_repeats(design));
    json_string(json_key(json, "headline"), comparison->diff->headline.items);
    write_changed_stacks(json_key(json, "changedStacks"), comparison->diff);
    json_key(json, "changedFunctions");
    if (comparison->options->labels.lines)
        json_string(json, NULL);
    else
        write_changed_functions(json, &comparison->diff->functions);
    json_close(json, '}');
}
