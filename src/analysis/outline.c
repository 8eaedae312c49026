#include "analysis/outline.h"

#include "analysis/short_name.h"

void summed_tree_build(struct summed_tree *tree, const struct profile *profile, struct label_options options)
{
    call_tree_build(&tree->calls, profile, options, LABELS_WHOLE);
    const struct stack_tree *stacks = &tree->calls.stacks;
    AUTO_FREE struct amount *amounts = call_tree_amounts(&tree->calls);
    tree->links = stack_tree_links(stacks);
    tree->tallies = allocate(stacks->nodes.count, sizeof *tree->tallies);
    for (size_t stack = 0; stack < stacks->nodes.count; stack++)
        tree->tallies[stack].self = amounts[stack];
    include_callees(stacks, amounts);
    for (size_t stack = 0; stack < stacks->nodes.count; stack++)
        tree->tallies[stack].total = amounts[stack];
}

void summed_tree_free(struct summed_tree *tree)
{
    call_tree_free(&tree->calls);
    free(tree->links);
    free(tree->tallies);
}

static void add_stack(struct outline *outline, uint32_t stack, uint32_t origin)
{
    struct amount total = outline->tree->tallies[origin].total;
    if (stack != EMPTY_STACK && (total.count || total.weight))
        vector_push(&outline->stacks,
                    (struct outline_stack){stack_at(&outline->tree->calls.stacks, stack).frame, stack, origin});
}

static int compare_labels(const void *a, const void *b)
{
    return COMPARE(((const struct outline_stack *)a)->label, ((const struct outline_stack *)b)->label);
}

static int compare_nodes(const void *first, const void *second, void *by_self)
{
    const struct tree_node *a = first, *b = second;
    int order = *(bool *)by_self ? COMPARE(b->tally.self.weight, a->tally.self.weight) : 0;
    order = order ? order : COMPARE(b->tally.total.weight, a->tally.total.weight);
    return order ? order : strcmp(a->name, b->name);
}

// Makes a child of each label among the stacks from `first` on.
static void add_children(struct outline *outline, uint32_t parent, size_t first)
{
    const struct summed_tree *tree = outline->tree;
    size_t first_child = outline->nodes.count;
    uint32_t depth = outline->nodes.items[parent].depth + 1;
    if (outline->stacks.count > first)
        qsort(outline->stacks.items + first, outline->stacks.count - first, sizeof *outline->stacks.items,
              compare_labels);
    for (size_t i = first; i < outline->stacks.count; i++) {
        struct outline_stack item = outline->stacks.items[i];
        if (i == first || item.label != outline->stacks.items[i - 1].label)
            vector_push(&outline->nodes, (struct tree_node){string_at(&tree->calls.labels, item.label), item.label,
                                                            parent, depth, .first_stack = i});
        struct tree_node *child = vector_last(&outline->nodes);
        struct tally tally = tree->tallies[item.origin];
        child->stack_count++;
        child->has_children |= outline->direction == TO_CALLERS
                                   ? stack_at(&tree->calls.stacks, item.stack).caller != EMPTY_STACK
                                   : tally.total.count > tally.self.count || tally.total.weight > tally.self.weight;
        amount_add(&child->tally.self, tally.self);
        amount_add(&child->tally.total, tally.total);
    }
    struct tree_node *node = &outline->nodes.items[parent];
    node->first_child = (uint32_t)first_child;
    node->child_count = (uint32_t)(outline->nodes.count - first_child);
    node->is_expanded = true;
    qsort_r(outline->nodes.items + first_child, node->child_count, sizeof *node, compare_nodes, &outline->by_self);
}

static void add_callees(struct outline *outline, uint32_t stack)
{
    const struct stack_links *links = outline->tree->links;
    for (uint32_t callee = links[stack].first_callee; callee; callee = links[callee].next_sibling)
        add_stack(outline, callee, callee);
}

void outline_unfold(struct outline *outline, uint32_t number)
{
    struct tree_node node = outline->nodes.items[number];
    if (node.is_expanded)
        return;
    size_t first = outline->stacks.count;
    for (size_t i = node.first_stack; i < node.first_stack + node.stack_count; i++) {
        struct outline_stack item = outline->stacks.items[i];
        if (outline->direction == TO_CALLERS)
            add_stack(outline, stack_at(&outline->tree->calls.stacks, item.stack).caller, item.origin);
        else
            add_callees(outline, item.stack);
    }
    add_children(outline, number, first);
}

struct root_filter {
    struct outline *outline;
    const bool *wanted;
};

static void add_outermost(void *context, uint32_t stack, uint32_t label)
{
    const struct root_filter *filter = context;
    if (filter->wanted[label])
        add_stack(filter->outline, stack, stack);
}

void outline_build(struct outline *outline, const struct summed_tree *tree, enum direction direction,
                   const bool *wanted, bool by_self)
{
    *outline = (struct outline){.tree = tree, .direction = direction, .by_self = by_self};
    vector_push(&outline->nodes, (struct tree_node){.name = "", .parent = NONE, .tally = tree->tallies[EMPTY_STACK]});
    const struct call_tree *calls = &tree->calls;
    if (wanted)
        visit_outermost(&calls->stacks, NULL, string_count(&calls->labels), add_outermost,
                        &(struct root_filter){outline, wanted});
    else
        add_callees(outline, EMPTY_STACK);
    add_children(outline, 0, 0);
    if (!wanted || direction == TO_CALLEES)
        return;
    // Callers get only the outermost call's stack, but the function's own weight lies in the inner calls too.
    AUTO_FREE uint32_t *rows = allocate_nones(string_count(&calls->labels));
    for (uint32_t i = 1; i < outline->nodes.count; i++) {
        rows[outline->nodes.items[i].label] = i;
        outline->nodes.items[i].tally.self = (struct amount){0};
    }
    for_each (sample, &calls->samples) {
        uint32_t row = rows[stack_at(&calls->stacks, sample->stack).frame];
        if (row != NONE)
            amount_add(&outline->nodes.items[row].tally.self, sample->amount);
    }
    qsort_r(outline->nodes.items + 1, outline->nodes.count - 1, sizeof *outline->nodes.items, compare_nodes, &by_self);
}

void outline_free(struct outline *outline)
{
    vector_free(&outline->nodes);
    vector_free(&outline->stacks);
}

enum likeness { SAME_NAME, SAME_SHORT_NAME, CONTAINS, UNLIKE };

static enum likeness likeness_of(const char *label, const char *name, const char *wanted, text_buffer *brief)
{
    if (equal_strings(name, wanted) || equal_strings(label, wanted))
        return SAME_NAME;
    short_name(name, brief);
    if (equal_strings(text_string(brief), wanted) || equal_strings(own_name(text_string(brief)), wanted))
        return SAME_SHORT_NAME;
    return strstr(name, wanted) ? CONTAINS : UNLIKE;
}

bool *find_functions(const struct summed_tree *tree, const struct profile *profile, const char *name,
                     struct error *error)
{
    const struct call_tree *calls = &tree->calls;
    size_t count = string_count(&calls->labels);
    bool *found = allocate(count, sizeof *found);
    for (uint32_t stack = 1; stack < calls->stacks.nodes.count; stack++)
        found[stack_at(&calls->stacks, stack).frame] |=
            tree->tallies[stack].total.count || tree->tallies[stack].total.weight;
    uint8_t *likenesses = allocate(count, 1), best = UNLIKE;
    AUTO_FREE text_buffer brief = {0};
    for (uint32_t label = 0; label < count; label++) {
        uint32_t frame = found[label] ? calls->frames.items[label] : NONE;
        likenesses[label] =
            frame == NONE
                ? UNLIKE
                : (uint8_t)likeness_of(string_at(&calls->labels, label),
                                       profile_text(profile, profile->frames.items[frame].name), name, &brief);
        best = MIN(best, likenesses[label]);
    }
    for (uint32_t label = 0; label < count; label++)
        found[label] = likenesses[label] == best;
    free(likenesses);
    if (best != UNLIKE)
        return found;
    free(found);
    error_set(error, "no function with samples has '%s' in its name. `perflame report --limit 0` lists them", name);
    return NULL;
}
