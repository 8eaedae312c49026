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

// Removes the candidates above the last row that has room, and returns that row's depth; or NONE if all rows have room.
// Boxes under `broad` are not counted, since the caller can drop them, but up to half of the room is left for them.
static uint32_t drop_deepest_rows(candidate_vector *wide, const struct call_tree *tree, const struct amount *totals,
                                  uint64_t broad, size_t most)
{
    size_t broad_count = 0;
    for_each (candidate, wide)
        broad_count += totals[candidate->stack].weight >= broad;
    if (broad_count <= most)
        return NONE;
    AUTO_FREE uint32_t *depths = allocate(tree->stacks.nodes.count, sizeof *depths);
    AUTO_FREE size_t *row_sizes = allocate(wide->count + 1, sizeof *row_sizes);
    // A callee has a higher number than its caller.
    for_each (candidate, wide) {
        depths[candidate->stack] = depths[candidate->caller] + 1;
        row_sizes[depths[candidate->stack]] += totals[candidate->stack].weight >= broad;
    }
    size_t room = most - MIN(wide->count - broad_count, most / 2);
    uint32_t last = 0;
    while (row_sizes[last + 1] <= room)
        room -= row_sizes[++last];
    vector_keep_if(candidate, wide, depths[candidate->stack] <= last);
    return last;
}

// Sorted by caller, then name. `cut_depth` gets the result of drop_deepest_rows().
static candidate_vector find_wide_stacks(const struct call_tree *tree, const struct amount *totals, uint64_t resolution,
                                         size_t most, uint32_t *cut_depth)
{
    uint64_t whole = totals[EMPTY_STACK].weight, least = MAX(whole / resolution, 1), broad = whole / 100;
    candidate_vector wide = {0};
    vector_reserve(&wide, 1);
    for (uint32_t stack = 1; stack < tree->stacks.nodes.count; stack++) {
        struct stack_node node = stack_at(&tree->stacks, stack);
        if (totals[stack].weight >= least)
            vector_push(&wide, (struct candidate){node.caller, string_at(&tree->labels, node.frame), stack});
    }
    *cut_depth = wide.count > most ? drop_deepest_rows(&wide, tree, totals, broad, most) : NONE;
    while (wide.count > most && least < broad) {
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

struct own_amount {
    uint64_t stack;
    struct amount amount;
};

void flame_layout_build(struct flame_layout *layout, const struct call_tree *tree, uint64_t resolution, size_t most)
{
    *layout = (struct flame_layout){0};
    AUTO_FREE struct amount *totals = call_tree_amounts(tree);
    include_callees(&tree->stacks, totals);
    uint32_t cut_depth;
    // The box of everything is one of the `most`.
    AUTO_FREE candidate_vector wide = find_wide_stacks(tree, totals, resolution, most - 1, &cut_depth);
    AUTO_FREE_TABLE TABLE(struct own_amount) own = {0};
    for_each (sample, &tree->samples)
        if (totals[sample->stack].weight >= totals[EMPTY_STACK].weight / resolution)
            amount_add(&table_entry(&own, &(uint64_t){sample->stack})->amount, sample->amount);

    AUTO_FREE VECTOR(struct pending_box) pending = {0};
    vector_push(&pending, (struct pending_box){.stack = EMPTY_STACK});
    while (pending.count) {
        struct pending_box next = pending.items[--pending.count];
        size_t first = count_below(wide.items, wide.count, sizeof *wide.items, next.stack);
        size_t end = first;
        uint64_t drawn = 0;
        for (; end < wide.count && wide.items[end].caller == next.stack; end++)
            drawn += totals[wide.items[end].stack].weight;
        struct amount total = totals[next.stack], self = table_entry(&own, &(uint64_t){next.stack})->amount;
        struct amount callees = {total.weight - self.weight, total.count - self.count};
        bool is_cut = end > first && next.depth + 1 == cut_depth;
        vector_push(&layout->boxes,
                    (struct flame_box){next.stack, stack_at(&tree->stacks, next.stack).frame, next.depth, next.start,
                                       total, is_cut ? 0 : callees.weight - drawn});
        layout->depth = MAX(layout->depth, next.depth + is_cut);
        if (is_cut) {
            // Without this box, the callees' weight would look like the caller's own.
            vector_push(&layout->boxes,
                        (struct flame_box){next.stack, LABEL_TOO_DEEP, cut_depth, next.start, .amount = callees});
            continue;
        }
        for (size_t i = end; i-- > first;) {
            drawn -= totals[wide.items[i].stack].weight;
            vector_push(&pending, (struct pending_box){wide.items[i].stack, next.depth + 1, next.start + drawn});
        }
    }
}
