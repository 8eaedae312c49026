#include "analysis/call_times.h"

// Renumbers the profile's calls by their names in `strings`, which are printable like those of the rows.
static call_timing calls_by_printable_name(const struct profile *profile, struct string_table *strings)
{
    call_timing calls = {0};
    AUTO_FREE text_buffer text = {0};
    for (uint32_t name = 0; name < profile->calls.count; name++) {
        if (!profile->calls.items[name])
            continue;
        text_cut(&text, 0);
        text_add_printable(&text, profile_text(profile, name));
        call_timing_merge(&calls, intern_string(strings, text_string(&text)), profile->calls.items[name]);
    }
    return calls;
}

static const char *printable_copy(struct string_table *strings, const char *string)
{
    AUTO_FREE text_buffer text = {0};
    text_add_printable(&text, string);
    return string_at(strings, intern_string(strings, text_string(&text)));
}

static int compare_probed_rows(const void *first, const void *second)
{
    const struct call_row *a = first, *b = second;
    return a->total_time != b->total_time ? COMPARE(b->total_time, a->total_time) : strcmp(a->name, b->name);
}

static void add_probed_rows(struct call_times *times, const struct profile *profile)
{
    struct string_table *strings = &times->totals.strings;
    for_each (function, &profile->probes.functions)
        vector_push(&times->rows,
                    (struct call_row){.name = printable_copy(strings, profile_text(profile, function->name)),
                                      .module = printable_copy(strings, profile_text(profile, function->module)),
                                      .summary = call_timing_summarize(&profile->calls, function->name),
                                      .self_time = function->self_time,
                                      .total_time = function->total_time,
                                      .probed = function});
    vector_sort(&times->rows, compare_probed_rows);
}

void call_times_build(struct call_times *times, const struct profile *profile)
{
    *times = (struct call_times){0};
    if (profile->probes.functions.count) {
        add_probed_rows(times, profile);
        return;
    }
    totals_build(&times->totals, profile, BY_FUNCTION);
    call_timing calls = calls_by_printable_name(profile, &times->totals.strings);
    bool is_timed = profile->unit.kind == UNIT_NANOSECONDS;
    for_each (total, &times->totals.rows) {
        const struct cost *cost = &total->cost;
        struct call_summary summary = call_timing_summarize(&calls, intern_string(&times->totals.strings, total->name));
        vector_push(&times->rows, (struct call_row){.name = total->name,
                                                    .module = total->within,
                                                    .summary = summary,
                                                    .self_instructions = cost->self.count,
                                                    .total_instructions = cost->total.count,
                                                    .self_time = is_timed ? cost->self.weight : 0,
                                                    .total_time = is_timed ? cost->total.weight : 0});
    }
    call_timing_free(&calls);
}

bool call_times_choose(struct call_times *times, const struct filter *filter, struct error *error)
{
    // A profile in which each row is a stack of one frame, and its number the thread.
    CLEANUP(profile_free) struct profile rows;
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
    return chosen;
}

void call_times_free(struct call_times *times)
{
    vector_free(&times->rows);
    totals_free(&times->totals);
}
