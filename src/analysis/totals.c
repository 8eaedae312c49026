#include "analysis/totals.h"

#include "analysis/call_site.h"
#include "analysis/call_tree.h"
#include "analysis/subset.h"

struct row_key {
    uint32_t name, within; // the second is 0 unless it tells rows apart
};

struct totals_builder {
    struct totals *totals;
    TABLE(struct row_key) names;
    text_buffer name, within;
    bool skips_inlined;
    bool splits_names; // A name has a row for each `within`.
};

static bool is_inlined_native(const struct frame *frame)
{
    return frame->inlined && frame->kind != FRAME_JIT;
}

// Takes the texts from the builder's buffers. What has one name is one row, as it is one box in a flame graph.
static uint32_t finish_row(struct totals_builder *builder)
{
    struct totals *totals = builder->totals;
    uint32_t name = intern_string(&totals->strings, builder->name.items);
    uint32_t within_number = intern_string(&totals->strings, builder->within.items);
    uint32_t number =
        table_intern(&builder->names, (&(struct row_key){name, builder->splits_names ? within_number : 0}));
    const char *within = string_at(&totals->strings, within_number);
    if (number == totals->rows.count)
        vector_push(&totals->rows, (struct total){.name = string_at(&totals->strings, name), .within = within});
    else if (!equal_strings(totals->rows.items[number].within, within))
        totals->rows.items[number].within = "[several]";
    text_cut(&builder->name, 0);
    text_cut(&builder->within, 0);
    return number;
}

static uint32_t frame_row(struct totals_builder *builder, const struct profile *profile, const struct frame *frame,
                          enum breakdown by)
{
    const char *name = profile_text(profile, frame->name);
    if ((frame->kind == FRAME_MARKER && equal_strings(name, TRUNCATED_NAME)) ||
        (builder->skips_inlined && is_inlined_native(frame)))
        return NONE;
    const char *module = frame->module == NONE ? "" : profile_text(profile, profile->modules.items[frame->module].name);
    if (by == BY_MODULE) {
        text_add_printable(&builder->name, *module ? module : frame->kind == FRAME_MARKER ? name : "[unknown]");
    } else if (by == BY_LINE && frame->file) {
        text_add_printable(&builder->name, profile_text(profile, frame->file));
        if (frame->line)
            text_format(&builder->name, ":%u", frame->line);
        text_add_printable(&builder->within, name);
    } else {
        text_add_printable(&builder->name, name);
        text_add_printable(&builder->within, by == BY_LINE ? name : module);
    }
    return finish_row(builder);
}

// Returns whether each frame is on a sample's stack, as an array to free(). A filter leaves other frames behind.
static bool *find_sampled_frames(const struct profile *profile)
{
    const struct stack_tree *tree = &profile->stacks;
    bool *frames = allocate(profile->frames.count, sizeof *frames);
    AUTO_FREE bool *stacks = allocate(tree->nodes.count, sizeof *stacks);
    for_each (sample, &profile->samples) {
        for (uint32_t stack = sample->key.stack; stack != EMPTY_STACK && !stacks[stack];
             stack = stack_at(tree, stack).caller)
            stacks[stack] = frames[stack_at(tree, stack).frame] = true;
    }
    return frames;
}

static void add_frames(struct totals_builder *builder, const struct profile *profile, enum breakdown by)
{
    AUTO_FREE uint32_t *rows = allocate(profile->frames.count, sizeof *rows);
    AUTO_FREE bool *is_sampled = find_sampled_frames(profile);
    for (size_t i = 0; i < profile->frames.count; i++)
        rows[i] = is_sampled[i] ? frame_row(builder, profile, &profile->frames.items[i], by) : NONE;
    AUTO_FREE struct cost *costs = cost_by_row(profile, rows, builder->totals->rows.count);
    for (size_t i = 0; i < builder->totals->rows.count; i++)
        builder->totals->rows.items[i].cost = costs[i];
}

static void add_to_row(struct totals *totals, uint32_t row, struct amount amount)
{
    struct cost *cost = &totals->rows.items[row].cost;
    amount_add(&cost->self, amount);
    cost->total = cost->self;
}

static void add_call_sites(struct totals_builder *builder, const struct profile *profile)
{
    AUTO_FREE uint8_t *ranks = rank_frames(profile);
    builder->splits_names = true;
    for_each (sample, &profile->samples) {
        struct call_site site = find_call_site(profile, ranks, sample->key.stack);
        text_add_printable(&builder->name, site.caller ? profile_text(profile, site.caller->name) : NO_STACK_NAME);
        if (site.caller && site.caller->file && site.caller->line) {
            text_add(&builder->name, " at ");
            text_add_printable(&builder->name, base_name(profile_text(profile, site.caller->file)));
            text_format(&builder->name, ":%u", site.caller->line);
        }
        text_add_printable(&builder->within, site.waited_in);
        uint32_t row = finish_row(builder);
        add_to_row(builder->totals, row, sample->amount);
        builder->totals->rows.items[row].caller = site.caller;
    }
}

static void add_threads(struct totals_builder *builder, const struct profile *profile, enum grouping grouping)
{
    AUTO_FREE uint32_t *rows = allocate(profile->threads.count, sizeof *rows);
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct thread *thread = &profile->threads.items[i];
        uint32_t job =
            table_find(&profile->process_files, (&(struct process_files_key){thread->pid, thread->process_name}));
        if (grouping == GROUP_PROCESS && job != NONE)
            text_add_printable(&builder->within, profile_text(profile, profile->process_files.items[job].files));
        if (is_nameless(thread))
            text_add(&builder->name, "[unknown]");
        else
            add_group_label(&builder->name, profile, thread, grouping);
        rows[i] = finish_row(builder);
    }
    for_each (sample, &profile->samples)
        add_to_row(builder->totals, rows[sample->key.thread], sample->amount);
}

static int compare_rows(const void *first, const void *second)
{
    const struct total *a = first, *b = second;
    int order = COMPARE(b->cost.self.weight, a->cost.self.weight);
    order = order ? order : COMPARE(b->cost.total.weight, a->cost.total.weight);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->within, b->within);
}

static void build(struct totals *totals, const struct profile *profile, enum breakdown by, bool skips_inlined)
{
    *totals = (struct totals){0};
    struct totals_builder builder = {.totals = totals, .skips_inlined = skips_inlined};
    if (by == BY_THREAD || by == BY_PROCESS)
        add_threads(&builder, profile, by == BY_THREAD ? GROUP_THREAD : GROUP_PROCESS);
    else if (by == BY_CALL_SITE)
        add_call_sites(&builder, profile);
    else
        add_frames(&builder, profile, by);
    vector_keep_if(row, &totals->rows, row->cost.total.weight || row->cost.total.count);
    vector_sort(&totals->rows, compare_rows);
    table_free(&builder.names);
    vector_free(&builder.name);
    vector_free(&builder.within);
}

void totals_build(struct totals *totals, const struct profile *profile, enum breakdown by)
{
    build(totals, profile, by, false);
}

void totals_build_without_inlined(struct totals *totals, const struct profile *profile)
{
    CLEANUP(profile_subset_free) struct profile moved = profile_without_samples(profile);
    for_each (original, &profile->samples) {
        struct sample sample = *original;
        while (sample.key.stack != EMPTY_STACK && is_inlined_native(profile_top_frame(profile, sample.key.stack)))
            sample.key.stack = stack_at(&profile->stacks, sample.key.stack).caller;
        profile_add_sample(&moved, sample);
    }
    build(totals, &moved, BY_FUNCTION, true);
}

static int compare_rows_by_total(const void *first, const void *second)
{
    const struct total *a = first, *b = second;
    int order = COMPARE(b->cost.total.weight, a->cost.total.weight);
    return order ? order : compare_rows(a, b);
}

void totals_sort_by_total(struct totals *totals)
{
    vector_sort(&totals->rows, compare_rows_by_total);
}

void totals_free(struct totals *totals)
{
    vector_free(&totals->rows);
    string_table_free(&totals->strings);
}
