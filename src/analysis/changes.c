#include "analysis/changes.h"

#include "analysis/subset.h"

#include <math.h>

// A significant change of self ranks first, then one of the total, then the rest.
static int significance_rank(const struct change *change)
{
    return change->self.is_significant ? 0 : change->total.is_significant ? 1 : 2;
}

const struct measure *leading_measure(const struct change *change)
{
    return significance_rank(change) == 1 || (significance_rank(change) == 2 && change->self.change == 0)
               ? &change->total
               : &change->self;
}

// A caller and its only callee change alike. The callee has more self weight, and so comes first.
static int compare_changes(const void *first, const void *second)
{
    const struct change *a = first, *b = second;
    double a_change = leading_measure(a)->change, b_change = leading_measure(b)->change;
    int order = COMPARE(COMPARE(b_change, 0), COMPARE(a_change, 0));
    order = order ? order : COMPARE(significance_rank(a), significance_rank(b));
    order = order ? order : COMPARE(leading_measure(a) == &a->total, leading_measure(b) == &b->total);
    order = order ? order : COMPARE(fabs(b_change), fabs(a_change));
    order = order ? order : COMPARE(b->self.amounts.sides[AFTER].weight, a->self.amounts.sides[AFTER].weight);
    return order ? order : strcmp(a->name, b->name);
}

static bool is_of_event(const struct sample *sample, uint32_t event)
{
    return sample->key.event == event;
}

// Returns the index of the row that has this name, which for a new name is the number of rows so far.
static size_t row_named(struct string_table *names, const char *name)
{
    return intern_bytes(names, name, strlen(name) + 1) - 1;
}

static void add_side(struct changes *changes, struct string_table *names, enum side side)
{
    for_each (total, &changes->totals[side].rows) {
        size_t number = row_named(names, total->name);
        if (number == changes->rows.count)
            vector_push(&changes->rows, (struct change){.name = total->name});
        struct change *row = &changes->rows.items[number];
        row->within = *total->within || !row->within ? total->within : row->within;
        row->self.amounts.sides[side] = total->cost.self;
        row->total.amounts.sides[side] = total->cost.total;
    }
}

static void add_repeat(struct changes *changes, struct string_table *names, const struct comparison *comparison,
                       enum breakdown by, uint32_t number)
{
    CLEANUP(profile_subset_free) struct profile subset = profile_subset(&comparison->by_repeat, is_of_event, number);
    CLEANUP(totals_free) struct totals totals;
    totals_build(&totals, &subset, by);
    AUTO_FREE struct cost *costs = allocate(changes->rows.count, sizeof *costs);
    for_each (total, &totals.rows)
        costs[row_named(names, total->name)] = total->cost;
    const struct noise_model *noise = &changes->noise;
    for (size_t i = 0; i < changes->rows.count; i++) {
        noise_model_add_repeat(noise, &changes->rows.items[i].self.amounts, number, costs[i].self.weight);
        noise_model_add_repeat(noise, &changes->rows.items[i].total.amounts, number, costs[i].total.weight);
    }
    noise_model_add_repeat(noise, &changes->whole.amounts, number, comparison->design.repeats.items[number].all.weight);
}

static void judge(struct measure *measure, const struct noise_model *noise)
{
    measure->change = noise_model_change(noise, measure->amounts);
    measure->margin = noise_model_margin(noise, measure->amounts);
    measure->is_significant = noise_model_is_significant(noise, measure->amounts);
}

void changes_build(struct changes *changes, const struct comparison *comparison, enum breakdown by, bool absolute)
{
    *changes = (struct changes){0};
    CLEANUP(string_table_free) struct string_table names = {0};
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        CLEANUP(profile_subset_free) struct profile subset = profile_subset(&comparison->both, is_of_event, side);
        totals_build(&changes->totals[side], &subset, by);
        add_side(changes, &names, side);
    }
    const struct design *design = &comparison->design;
    changes->noise = noise_model_begin(changes->whole.amounts = comparison->all, design, absolute);
    noise_model_add_test(&changes->noise, changes->whole.amounts);
    for_each (row, &changes->rows) {
        noise_model_add_test(&changes->noise, row->self.amounts);
        if (memcmp(row->self.amounts.sides, row->total.amounts.sides, sizeof row->self.amounts.sides) != 0)
            noise_model_add_test(&changes->noise, row->total.amounts);
    }
    for (uint32_t number = 0; number < design->repeats.count && design_has_repeats(design); number++)
        if (design->repeats.items[number].runs)
            add_repeat(changes, &names, comparison, by, number);
    judge(&changes->whole, &changes->noise);
    for_each (row, &changes->rows) {
        judge(&row->self, &changes->noise);
        judge(&row->total, &changes->noise);
    }
    vector_sort(&changes->rows, compare_changes);
}

void changes_free(struct changes *changes)
{
    vector_free(&changes->rows);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        totals_free(&changes->totals[side]);
}

static void add_repeat_to_stacks(struct amount_pair *totals, const struct call_tree *tree,
                                 const struct noise_model *noise, size_t number)
{
    AUTO_FREE struct amount *amounts = allocate(tree->stacks.nodes.count, sizeof *amounts);
    for_each (sample, &tree->samples)
        if (sample->event == number)
            amount_add(&amounts[sample->stack], sample->amount);
    include_callees(&tree->stacks, amounts);
    for (size_t stack = 0; stack < tree->stacks.nodes.count; stack++)
        noise_model_add_repeat(noise, &totals[stack], number, amounts[stack].weight);
}

struct amount_pair *changes_by_stack(struct call_tree *tree, struct noise_model *noise,
                                     const struct comparison *comparison, struct label_options labels, bool absolute)
{
    const struct design *design = &comparison->design;
    call_tree_build(tree, &comparison->by_repeat, labels, LABELS_WHOLE);
    size_t count = tree->stacks.nodes.count;
    struct amount_pair *totals = allocate(count, sizeof *totals);
    for_each (sample, &tree->samples)
        amount_add(&totals[sample->stack].sides[side_of_repeat(sample->event)], sample->amount);
    for (uint32_t stack = (uint32_t)count - 1; stack != EMPTY_STACK; stack--)
        for (enum side side = BEFORE; side < SIDE_COUNT; side++)
            amount_add(&totals[stack_at(&tree->stacks, stack).caller].sides[side], totals[stack].sides[side]);
    *noise = noise_model_begin(comparison->all, design, absolute);
    for (size_t stack = 0; stack < count; stack++)
        noise_model_add_test(noise, totals[stack]);
    for (size_t number = 0; number < design->repeats.count && design_has_repeats(design); number++)
        add_repeat_to_stacks(totals, tree, noise, number);
    for_each (sample, &tree->samples)
        sample->event = (uint16_t)side_of_repeat(sample->event);
    return totals;
}
