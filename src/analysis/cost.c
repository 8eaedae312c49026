#include "analysis/cost.h"

void include_callees(const struct stack_tree *tree, struct amount *amounts)
{
    for (uint32_t stack = (uint32_t)tree->nodes.count - 1; stack != EMPTY_STACK; stack--)
        amount_add(&amounts[stack_at(tree, stack).caller], amounts[stack]);
}

static uint32_t row_of(const struct stack_tree *tree, const uint32_t *rows, uint32_t stack)
{
    return rows ? rows[stack_at(tree, stack).frame] : stack_at(tree, stack).frame;
}

// Returns links, to free(), that leave out the subtrees in which no frame has a row.
static struct stack_links *link_rows(const struct stack_tree *tree, const uint32_t *rows)
{
    struct stack_links *links = allocate(tree->nodes.count, sizeof *links);
    for (uint32_t stack = (uint32_t)tree->nodes.count - 1; stack != EMPTY_STACK; stack--) {
        if (!links[stack].first_callee && row_of(tree, rows, stack) == NONE)
            continue;
        struct stack_links *caller = &links[stack_at(tree, stack).caller];
        links[stack].next_sibling = caller->first_callee;
        caller->first_callee = stack;
    }
    return links;
}

// Depth first, with a count of how often each row is on the path.
void visit_outermost(const struct stack_tree *tree, const uint32_t *rows, size_t row_count,
                     void (*visit)(void *context, uint32_t stack, uint32_t row), void *context)
{
    AUTO_FREE struct stack_links *links = link_rows(tree, rows);
    AUTO_FREE uint32_t *open = allocate(row_count, sizeof *open);
    for (uint32_t stack = links[EMPTY_STACK].first_callee; stack != EMPTY_STACK;) {
        uint32_t row = row_of(tree, rows, stack);
        if (row != NONE && open[row]++ == 0)
            visit(context, stack, row);
        uint32_t next = links[stack].first_callee;
        for (; !next && stack != EMPTY_STACK; stack = stack_at(tree, stack).caller) {
            if ((row = row_of(tree, rows, stack)) != NONE)
                open[row]--;
            next = links[stack].next_sibling;
        }
        stack = next;
    }
}

struct summing {
    struct cost *costs;
    const struct amount *sums;
};

static void add_total(void *context, uint32_t stack, uint32_t row)
{
    const struct summing *summing = context;
    amount_add(&summing->costs[row].total, summing->sums[stack]);
}

struct cost *cost_by_row(const struct profile *profile, const uint32_t *rows, size_t row_count)
{
    const struct stack_tree *tree = &profile->stacks;
    struct cost *costs = allocate(row_count, sizeof *costs);
    AUTO_FREE struct amount *sums = allocate(tree->nodes.count, sizeof *sums);
    for_each (sample, &profile->samples) {
        uint32_t stack = sample->key.stack, row = stack == EMPTY_STACK ? NONE : rows[stack_at(tree, stack).frame];
        amount_add(&sums[stack], sample->amount);
        if (row != NONE)
            amount_add(&costs[row].self, sample->amount);
    }
    include_callees(tree, sums);
    visit_outermost(tree, rows, row_count, add_total, &(struct summing){costs, sums});
    return costs;
}

struct cost *cost_by_module(const struct profile *profile)
{
    AUTO_FREE uint32_t *rows = allocate(profile->frames.count, sizeof *rows);
    for (size_t i = 0; i < profile->frames.count; i++)
        rows[i] = profile->frames.items[i].module;
    return cost_by_row(profile, rows, profile->modules.count);
}
