#include "profile/tally.h"

void include_callees(const struct stack_tree *tree, struct amount *amounts)
{
    for (uint32_t stack = (uint32_t)tree->nodes.count - 1; stack != EMPTY_STACK; stack--)
        amount_add(&amounts[stack_at(tree, stack).caller], amounts[stack]);
}

// Walks the tree depth first, and credits a stack's row unless one of its callers is in that row too.
static void add_totals(const struct stack_tree *tree, const uint32_t *rows, const struct amount *sums,
                       struct tally *tallies, size_t row_count)
{
    struct stack_links *links = stack_tree_links(tree);
    uint32_t *open = allocate(row_count, sizeof *open);
    for (uint32_t stack = links[EMPTY_STACK].first_callee; stack != EMPTY_STACK;) {
        uint32_t row = rows[stack_at(tree, stack).frame];
        if (row != NONE && open[row]++ == 0)
            amount_add(&tallies[row].total, sums[stack]);
        uint32_t next = links[stack].first_callee;
        for (; !next && stack != EMPTY_STACK; stack = stack_at(tree, stack).caller) {
            if ((row = rows[stack_at(tree, stack).frame]) != NONE)
                open[row]--;
            next = links[stack].next_sibling;
        }
        stack = next;
    }
    free(open);
    free(links);
}

struct tally *tally_rows(const struct profile *profile, const uint32_t *rows, size_t row_count)
{
    const struct stack_tree *tree = &profile->stacks;
    struct tally *tallies = allocate(row_count, sizeof *tallies);
    struct amount *sums = allocate(tree->nodes.count, sizeof *sums);
    for_each (sample, &profile->samples) {
        uint32_t stack = sample->key.stack, row = stack == EMPTY_STACK ? NONE : rows[stack_at(tree, stack).frame];
        amount_add(&sums[stack], sample->amount);
        if (row != NONE)
            amount_add(&tallies[row].self, sample->amount);
    }
    include_callees(tree, sums);
    add_totals(tree, rows, sums, tallies, row_count);
    free(sums);
    return tallies;
}
