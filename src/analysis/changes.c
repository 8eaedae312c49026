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

static bool is_of_side(const struct sample *sample, uint32_t side)
{
    return sample->key.event == side;
}

static void add_side(struct changes *changes, struct string_table *names, enum side side)
{
    for_each (total, &changes->totals[side].rows) {
        uint32_t number = intern_bytes(names, total->name, strlen(total->name) + 1);
        if (number > changes->rows.count)
            vector_push(&changes->rows, (struct change){.name = total->name});
        struct change *row = &changes->rows.items[number - 1];
        row->within = *total->within || !row->within ? total->within : row->within;
        row->self.amounts.is_kernel = row->total.amounts.is_kernel = total->is_kernel;
        row->self.amounts.sides[side] = total->cost.self;
        row->total.amounts.sides[side] = total->cost.total;
    }
}

static void judge(struct measure *measure, const struct noise_model *noise)
{
    measure->change = noise_model_change(noise, measure->amounts);
    measure->is_significant = noise_model_is_significant(noise, measure->amounts);
}

void changes_build(struct changes *changes, const struct comparison *comparison, enum breakdown by, bool absolute)
{
    *changes = (struct changes){0};
    CLEANUP(string_table_free) struct string_table names = {0};
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        CLEANUP(profile_subset_free) struct profile subset = profile_subset(&comparison->both, is_of_side, side);
        totals_build(&changes->totals[side], &subset, by);
        add_side(changes, &names, side);
    }
    AUTO_FREE VECTOR(struct amount_pair) pairs = {0};
    for_each (row, &changes->rows) {
        vector_push(&pairs, row->self.amounts);
        if (memcmp(row->self.amounts.sides, row->total.amounts.sides, sizeof row->self.amounts.sides) != 0)
            vector_push(&pairs, row->total.amounts);
    }
    changes->noise = noise_model_fit(comparison->all, absolute, pairs.items, pairs.count);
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
