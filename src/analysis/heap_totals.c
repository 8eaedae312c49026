#include "analysis/heap_totals.h"

#include "analysis/stack_order.h"

struct row_order {
    const struct profile *profile;
    const uint32_t *ranks;
};

static int compare_rows(const void *first, const void *second, void *context)
{
    const struct heap_row_key *a = first, *b = second;
    const struct row_order *order = context;
    const struct thread *threads = order->profile->threads.items;
    return a->thread != b->thread ? compare_thread_contents(order->profile, &threads[a->thread], &threads[b->thread])
                                  : COMPARE(order->ranks[a->stack], order->ranks[b->stack]);
}

// Returns HEAP_TOTAL_COUNT for an event that is not the heap's.
static enum heap_total total_of(const struct profile *profile, const struct event *event)
{
    static const enum heap_total totals[] = {
        [HEAP_ALLOCATED] = TOTAL_ALLOCATED, [HEAP_ALLOCATIONS] = TOTAL_ALLOCATIONS,
        [HEAP_PEAK] = TOTAL_HELD,           [HEAP_LEAKED] = TOTAL_HELD,
        [HEAP_LIVE] = TOTAL_HELD,           [HEAP_HELD_BLOCKS] = TOTAL_HELD_BLOCKS};
    for (enum heap_measure measure = 0; measure < COUNT_OF(totals); measure++)
        if (equal_strings(profile_text(profile, event->key.name), heap_measure_name(measure)))
            return totals[measure];
    return HEAP_TOTAL_COUNT;
}

bool heap_totals_build(struct heap_totals *totals, const struct profile *profile)
{
    *totals = (struct heap_totals){.shown = HEAP_TOTAL_COUNT};
    AUTO_FREE enum heap_total *by_event = allocate(profile->events.count, sizeof *by_event);
    for (size_t i = 0; i < profile->events.count; i++) {
        by_event[i] = total_of(profile, &profile->events.items[i]);
        totals->shown = profile->events.items[i].shown ? by_event[i] : totals->shown;
    }
    if (totals->shown == HEAP_TOTAL_COUNT || profile->unit.kind == UNIT_SAMPLES)
        return false;
    uint64_t untimed = 0;
    for_each (sample, &profile->samples)
        untimed += sample->amount.weight;
    AUTO_FREE_TABLE TABLE(struct heap_row) rows = {0};
    for_each (sample, &profile->timeline.samples) {
        enum heap_total total = by_event[sample->event];
        if (total != HEAP_TOTAL_COUNT)
            table_entry(&rows, (&(struct heap_row_key){sample->thread, sample->stack}))->totals[total] +=
                sample->weight;
        untimed -= total == totals->shown ? sample->weight : 0;
    }
    if (untimed || !rows.count)
        return false;
    vector_append(&totals->rows, rows.items, rows.count);
    AUTO_FREE uint32_t *ranks = rank_stacks(profile);
    qsort_r(totals->rows.items, rows.count, sizeof *rows.items, compare_rows, &(struct row_order){profile, ranks});
    return true;
}
