#include "analysis/call_times.h"

static int compare_classes(const void *first, const void *second)
{
    const struct duration_class *a = first, *b = second;
    return a->key.function != b->key.function ? COMPARE(a->key.function, b->key.function)
                                              : COMPARE(a->key.rank, b->key.rank);
}

// The duration that `percent` of the calls do not exceed. Within a class, only the extremes and the mean are known.
static uint64_t percentile(const struct duration_class *class, uint64_t count, unsigned percent)
{
    uint64_t rank = count - count * (100 - percent) / 100;
    for (; rank > class->count; class ++)
        rank -= class->count;
    return rank == 1 ? class->least : rank == class->count ? class->most : class->sum / class->count;
}

static void add_durations(struct call_row *row, const struct duration_class *first, const struct duration_class *end)
{
    for (const struct duration_class *class = first; class < end; class ++)
        row->finished_calls += class->count;
    row->least = first->least;
    row->most = end[-1].most;
    row->median = percentile(first, row->finished_calls, 50);
    row->percentile_99 = percentile(first, row->finished_calls, 99);
}

struct named_row {
    uint32_t name, row; // the first in the totals' strings
};

typedef TABLE(struct named_row) row_index;

// NULL if it has none.
static struct call_row *row_of(struct call_times *times, const row_index *index, const char *name, text_buffer *text)
{
    text_cut(text, 0);
    text_add_printable(text, name);
    uint32_t entry = table_find(index, &(uint32_t){intern_string(&times->totals.strings, text_string(text))});
    return entry == NONE ? NULL : &times->rows.items[index->items[entry].row];
}

void call_times_build(struct call_times *times, const struct profile *profile)
{
    *times = (struct call_times){0};
    totals_build(&times->totals, profile, BY_FUNCTION);
    row_index index = {0};
    bool is_timed = profile->unit.kind == UNIT_NANOSECONDS;
    for_each (total, &times->totals.rows) {
        const struct tally *tally = &total->tally;
        table_entry(&index, &(uint32_t){intern_string(&times->totals.strings, total->name)})->row =
            (uint32_t)times->rows.count;
        vector_push(&times->rows, (struct call_row){.name = total->name,
                                                    .module = total->within,
                                                    .self_instructions = tally->self.count,
                                                    .total_instructions = tally->total.count,
                                                    .self_time = is_timed ? tally->self.weight : 0,
                                                    .total_time = is_timed ? tally->total.weight : 0});
    }
    text_buffer text = {0};
    for_each (function, &profile->trace.functions) {
        struct call_row *row = row_of(times, &index, profile_text(profile, function->name), &text);
        if (row)
            row->calls += function->calls;
    }
    VECTOR(struct duration_class) classes = {0};
    for_each (class, &profile->trace.durations)
        vector_push(&classes, *class);
    vector_sort(&classes, compare_classes);
    for (size_t first = 0, end = 0; first < classes.count; first = end) {
        uint32_t name = classes.items[first].key.function;
        while (end < classes.count && classes.items[end].key.function == name)
            end++;
        struct call_row *row = row_of(times, &index, profile_text(profile, name), &text);
        if (row)
            add_durations(row, &classes.items[first], &classes.items[end]);
    }
    vector_free(&classes);
    vector_free(&text);
    table_free(&index);
}

bool call_times_choose(struct call_times *times, const struct filter *filter, struct error *error)
{
    // A profile in which each row is a stack of one frame, and its number the thread.
    struct profile rows;
    profile_init(&rows);
    for (uint32_t i = 0; i < times->rows.count; i++) {
        struct frame frame = {.name = profile_string(&rows, times->rows.items[i].name), .module = NONE};
        uint32_t stack = stack_push(&rows.stacks, EMPTY_STACK, table_intern(&rows.frames, &frame));
        profile_add_sample(&rows, (struct sample){{.stack = stack, .thread = i}, {1, 1}});
    }
    bool chosen = profile_filter(&rows, filter, error);
    times->rows.count = 0;
    for_each (sample, &rows.samples) {
        if (sample->key.stack == EMPTY_STACK)
            continue;
        struct call_row row = times->rows.items[sample->key.thread];
        const char *name = profile_text(&rows, profile_top_frame(&rows, sample->key.stack)->name);
        row.name = string_at(&times->totals.strings, intern_string(&times->totals.strings, name));
        times->rows.items[times->rows.count++] = row;
    }
    profile_free(&rows);
    return chosen;
}

void call_times_free(struct call_times *times)
{
    vector_free(&times->rows);
    totals_free(&times->totals);
}
