#include "render/flame_layout.h"

#include "analysis/cost.h"
#include "base/sort.h"

struct candidate {
    uint64_t caller;
    const char *name;
    uint32_t stack;
};

typedef VECTOR(struct candidate) candidate_vector;

static int compare_names(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    return strcmp(a->name, b->name);
}

static void sort_candidates(candidate_vector *candidates)
{
    vector_sort_by_number(candidates);
    for (size_t first = 0, end = 0; first < candidates->count; first = end) {
        while (end < candidates->count && candidates->items[end].caller == candidates->items[first].caller)
            end++;
        if (end - first > 1)
            qsort(&candidates->items[first], end - first, sizeof *candidates->items, compare_names);
    }
}

// Sorted by caller, then name.
static candidate_vector find_wide_stacks(const struct call_tree *tree, const struct amount *totals, uint64_t resolution,
                                         size_t most)
{
    uint64_t whole = totals[EMPTY_STACK].weight, least = MAX(whole / resolution, 1);
    candidate_vector wide = {0};
    vector_reserve(&wide, 1);
    for (uint32_t stack = 1; stack < tree->stacks.nodes.count; stack++) {
        struct stack_node node = stack_at(&tree->stacks, stack);
        if (totals[stack].weight >= least)
            vector_push(&wide, (struct candidate){node.caller, string_at(&tree->labels, node.frame), stack});
    }
    while (wide.count > most && least < whole / 100) {
        least += least / 4 + 1;
        vector_keep_if(candidate, &wide, totals[candidate->stack].weight >= least);
    }
    sort_candidates(&wide);
    return wide;
}

struct pending_box {
    uint32_t stack, depth;
    uint64_t start;
};

struct own_weight {
    uint64_t stack;
    uint64_t weight;
};

void flame_layout_build(struct flame_layout *layout, const struct call_tree *tree, uint64_t resolution, size_t most)
{
    *layout = (struct flame_layout){0};
    AUTO_FREE struct amount *totals = call_tree_amounts(tree);
    include_callees(&tree->stacks, totals);
    AUTO_FREE candidate_vector wide = find_wide_stacks(tree, totals, resolution, most);
    AUTO_FREE_TABLE TABLE(struct own_weight) own = {0};
    for_each (sample, &tree->samples)
        if (totals[sample->stack].weight >= totals[EMPTY_STACK].weight / resolution)
            table_entry(&own, &(uint64_t){sample->stack})->weight += sample->amount.weight;

    AUTO_FREE VECTOR(struct pending_box) pending = {0};
    vector_push(&pending, (struct pending_box){.stack = EMPTY_STACK});
    while (pending.count) {
        struct pending_box next = pending.items[--pending.count];
        size_t first = count_below(wide.items, wide.count, sizeof *wide.items, next.stack);
        size_t end = first;
        uint64_t drawn = 0;
        for (; end < wide.count && wide.items[end].caller == next.stack; end++)
            drawn += totals[wide.items[end].stack].weight;
        uint64_t undrawn = totals[next.stack].weight - drawn - table_entry(&own, &(uint64_t){next.stack})->weight;
        vector_push(&layout->boxes, (struct flame_box){next.stack, stack_at(&tree->stacks, next.stack).frame,
                                                       next.depth, next.start, totals[next.stack], undrawn});
        layout->depth = MAX(layout->depth, next.depth);
        for (size_t i = end; i-- > first;) {
            drawn -= totals[wide.items[i].stack].weight;
            vector_push(&pending, (struct pending_box){wide.items[i].stack, next.depth + 1, next.start + drawn});
        }
    }
}
