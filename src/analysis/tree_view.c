#include "analysis/tree_view.h"

#include "analysis/short_name.h"

void summed_tree_build(struct summed_tree *tree, const struct profile *profile, struct label_options options)
{
    call_tree_build(&tree->calls, profile, options, LABELS_WHOLE);
    const struct stack_tree *stacks = &tree->calls.stacks;
    AUTO_FREE struct amount *amounts = call_tree_amounts(&tree->calls);
    tree->links = stack_tree_links(stacks);
    tree->costs = allocate(stacks->nodes.count, sizeof *tree->costs);
    for (size_t stack = 0; stack < stacks->nodes.count; stack++)
        tree->costs[stack].self = amounts[stack];
    include_callees(stacks, amounts);
    for (size_t stack = 0; stack < stacks->nodes.count; stack++)
        tree->costs[stack].total = amounts[stack];
}

void summed_tree_free(struct summed_tree *tree)
{
    call_tree_free(&tree->calls);
    free(tree->links);
    free(tree->costs);
}

static void add_stack(struct tree_view *tree_view, uint32_t stack, uint32_t origin)
{
    struct amount total = tree_view->tree->costs[origin].total;
    if (stack != EMPTY_STACK && (total.count || total.weight))
        vector_push(&tree_view->stacks,
                    (struct tree_view_stack){stack_at(&tree_view->tree->calls.stacks, stack).frame, stack, origin});
}

static int compare_labels(const void *a, const void *b)
{
    return COMPARE(((const struct tree_view_stack *)a)->label, ((const struct tree_view_stack *)b)->label);
}

static int compare_nodes(const void *first, const void *second, void *by_self)
{
    const struct tree_node *a = first, *b = second;
    int order = *(bool *)by_self ? COMPARE(b->cost.self.weight, a->cost.self.weight) : 0;
    order = order ? order : COMPARE(b->cost.total.weight, a->cost.total.weight);
    return order ? order : strcmp(a->name, b->name);
}

// Makes a child of each label among the stacks from `first` on.
static void add_children(struct tree_view *tree_view, uint32_t parent, size_t first)
{
    const struct summed_tree *tree = tree_view->tree;
    size_t first_child = tree_view->nodes.count;
    uint32_t depth = tree_view->nodes.items[parent].depth + 1;
    if (tree_view->stacks.count > first)
        qsort(tree_view->stacks.items + first, tree_view->stacks.count - first, sizeof *tree_view->stacks.items,
              compare_labels);
    for (size_t i = first; i < tree_view->stacks.count; i++) {
        struct tree_view_stack item = tree_view->stacks.items[i];
        if (i == first || item.label != tree_view->stacks.items[i - 1].label)
            vector_push(&tree_view->nodes, (struct tree_node){string_at(&tree->calls.labels, item.label), item.label,
                                                              parent, depth, .first_stack = i});
        struct tree_node *child = vector_last(&tree_view->nodes);
        struct cost cost = tree->costs[item.origin];
        child->stack_count++;
        child->has_children |= tree_view->direction == TO_CALLERS
                                   ? stack_at(&tree->calls.stacks, item.stack).caller != EMPTY_STACK
                                   : cost.total.count > cost.self.count || cost.total.weight > cost.self.weight;
        amount_add(&child->cost.self, cost.self);
        amount_add(&child->cost.total, cost.total);
    }
    struct tree_node *node = &tree_view->nodes.items[parent];
    node->first_child = (uint32_t)first_child;
    node->child_count = (uint32_t)(tree_view->nodes.count - first_child);
    node->is_expanded = true;
    qsort_r(tree_view->nodes.items + first_child, node->child_count, sizeof *node, compare_nodes, &tree_view->by_self);
}

static void add_callees(struct tree_view *tree_view, uint32_t stack)
{
    const struct stack_links *links = tree_view->tree->links;
    for (uint32_t callee = links[stack].first_callee; callee; callee = links[callee].next_sibling)
        add_stack(tree_view, callee, callee);
}

void tree_view_expand(struct tree_view *tree_view, uint32_t number)
{
    struct tree_node node = tree_view->nodes.items[number];
    if (node.is_expanded)
        return;
    size_t first = tree_view->stacks.count;
    for (size_t i = node.first_stack; i < node.first_stack + node.stack_count; i++) {
        struct tree_view_stack item = tree_view->stacks.items[i];
        if (tree_view->direction == TO_CALLERS)
            add_stack(tree_view, stack_at(&tree_view->tree->calls.stacks, item.stack).caller, item.origin);
        else
            add_callees(tree_view, item.stack);
    }
    add_children(tree_view, number, first);
}

struct root_filter {
    struct tree_view *tree_view;
    const bool *wanted;
};

static void add_outermost(void *context, uint32_t stack, uint32_t label)
{
    const struct root_filter *filter = context;
    if (filter->wanted[label])
        add_stack(filter->tree_view, stack, stack);
}

void tree_view_build(struct tree_view *tree_view, const struct summed_tree *tree, enum direction direction,
                     const bool *wanted, bool by_self)
{
    *tree_view = (struct tree_view){.tree = tree, .direction = direction, .by_self = by_self};
    vector_push(&tree_view->nodes, (struct tree_node){.name = "", .parent = NONE, .cost = tree->costs[EMPTY_STACK]});
    const struct call_tree *calls = &tree->calls;
    if (wanted)
        visit_outermost(&calls->stacks, NULL, string_count(&calls->labels), add_outermost,
                        &(struct root_filter){tree_view, wanted});
    else
        add_callees(tree_view, EMPTY_STACK);
    add_children(tree_view, 0, 0);
    if (!wanted || direction == TO_CALLEES)
        return;
    // Callers get only the outermost call's stack, but the function's own weight lies in the inner calls too.
    AUTO_FREE uint32_t *rows = allocate_nones(string_count(&calls->labels));
    for (uint32_t i = 1; i < tree_view->nodes.count; i++) {
        rows[tree_view->nodes.items[i].label] = i;
        tree_view->nodes.items[i].cost.self = (struct amount){0};
    }
    for_each (sample, &calls->samples) {
        uint32_t row = rows[stack_at(&calls->stacks, sample->stack).frame];
        if (row != NONE)
            amount_add(&tree_view->nodes.items[row].cost.self, sample->amount);
    }
    qsort_r(tree_view->nodes.items + 1, tree_view->nodes.count - 1, sizeof *tree_view->nodes.items, compare_nodes,
            &by_self);
}

void tree_view_free(struct tree_view *tree_view)
{
    vector_free(&tree_view->nodes);
    vector_free(&tree_view->stacks);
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
            tree->costs[stack].total.count || tree->costs[stack].total.weight;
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
