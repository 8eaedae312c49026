// Writes the viewer's tables of frames, stacks, samples, calls and scheduling, and their names and strings.
#include "base/byte_buffer.h"
#include "render/abbreviation.h"
#include "render/box_kind.h"
#include "render/viewer/data.h"

enum { MOST_COLUMNS = 8 };

// Rows go in, and columns come out, which compress better.
struct column_table {
    byte_buffer columns[MOST_COLUMNS];
    uint64_t first_row[MOST_COLUMNS];
    bool varies[MOST_COLUMNS];
    size_t count;
    uint64_t time; // of the last row
};

static inline void add_cells(struct column_table *table, const uint64_t *cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        put_leb128(&table->columns[i], cells[i]);
        table->first_row[i] = table->count ? table->first_row[i] : cells[i];
        table->varies[i] |= cells[i] != table->first_row[i];
    }
    table->count++;
}

#define add_row(table, ...) add_cells(table, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))

static void write_number(FILE *stream, uint64_t number)
{
    AUTO_FREE byte_buffer bytes = {0};
    put_leb128(&bytes, number);
    fwrite(bytes.items, 1, bytes.count, stream);
}

static void finish_table(struct viewer_data *data, struct column_table *table)
{
    write_number(data->stream, table->count);
    for (size_t i = 0; i < MOST_COLUMNS && table->columns[i].count; i++) {
        write_number(data->stream, table->varies[i]);
        if (table->varies[i])
            fwrite(table->columns[i].items, 1, table->columns[i].count, data->stream);
        else
            write_number(data->stream, table->first_row[i]);
        vector_free(&table->columns[i]);
    }
}

// One more than the index, which makes NONE 0.
static uint64_t index_cell(uint32_t index)
{
    return (uint32_t)(index + 1);
}

static uint64_t numbered_cell(const struct numbering *numbering, uint32_t item)
{
    return index_cell(item == NONE ? NONE : numbering->numbers[item]);
}

static uint64_t text_cell(struct viewer_data *data, const char *text)
{
    return index_cell(intern_string(&data->strings, text));
}

// The step from the row before. What lies before the recording is moved to its start.
static uint64_t time_cell(struct column_table *table, uint64_t time)
{
    uint64_t before = table->time;
    table->time = MAX(before, time);
    return table->time - before;
}

static void write_frames(struct viewer_data *data)
{
    const struct profile *profile = data->profile;
    struct column_table table = {0};
    AUTO_FREE text_buffer name = {0};
    for_each (number, &data->frames.items) {
        const struct frame *frame = &profile->frames.items[*number];
        text_cut(&name, 0);
        text_add_printable(&name, profile_text(profile, frame->name));
        uint32_t module = frame->module == NONE ? 0 : profile->modules.items[frame->module].name;
        // One by one, so that every compiler numbers the strings alike.
        uint64_t module_cell = text_cell(data, profile_text(profile, module)),
                 file_cell = text_cell(data, profile_text(profile, frame->file));
        add_row(&table, index_cell(intern_string(&data->names, name.items)), module_cell, file_cell,
                index_cell(frame->line), index_cell(box_kind_of(frame)), index_cell(frame->inlined));
    }
    finish_table(data, &table);
}

// A caller is given by how many rows back it is.
static void write_stacks(struct viewer_data *data)
{
    struct column_table table = {0};
    for_each (stack, &data->stacks.items) {
        struct stack_node node = stack_at(&data->profile->stacks, *stack);
        add_row(&table, index_cell(data->stacks.numbers[*stack] - data->stacks.numbers[node.caller]),
                numbered_cell(&data->frames, node.frame));
    }
    finish_table(data, &table);
}

struct total_row {
    uint64_t cells[5];
};

static int compare_total_rows(const void *first, const void *second)
{
    const struct total_row *a = first, *b = second;
    size_t i = 0;
    while (i + 1 < COUNT_OF(a->cells) && a->cells[i] == b->cells[i])
        i++;
    return COMPARE(a->cells[i], b->cells[i]);
}

// Of the events that have no timed samples.
static void write_totals(struct viewer_data *data)
{
    AUTO_FREE VECTOR(struct total_row) rows = {0};
    for_each (sample, &data->profile->samples)
        if (!data->timed_counts[sample->key.event])
            vector_push(&rows, (struct total_row){{numbered_cell(&data->threads, sample->key.thread),
                                                   numbered_cell(&data->stacks, sample->key.stack),
                                                   index_cell(sample->key.event), sample->amount.weight,
                                                   sample->amount.count}});
    vector_sort(&rows, compare_total_rows);
    struct column_table table = {0};
    for_each (row, &rows)
        add_cells(&table, row->cells, COUNT_OF(row->cells));
    finish_table(data, &table);
}

static void write_samples(struct viewer_data *data)
{
    struct column_table table = {.time = data->timeline.start};
    for_each (sample, &data->timeline.samples)
        add_row(&table, numbered_cell(&data->threads, sample->thread), numbered_cell(&data->stacks, sample->stack),
                index_cell(sample->event), sample->weight, time_cell(&table, sample->time),
                event_interval(data->profile, &data->profile->events.items[sample->event]) ? sample->duration : 0);
    finish_table(data, &table);
}

static uint64_t length_cell(const struct column_table *table, uint64_t end)
{
    return end - MIN(end, table->time);
}

static uint64_t timing_cell(const struct span *span)
{
    enum { PART_OF_CALL, WHOLE_CALL, CALL_OF_GOROUTINE };
    return index_cell(!call_is_whole(span->outcome) ? PART_OF_CALL
                      : span->is_in_goroutine       ? CALL_OF_GOROUTINE
                                                    : WHOLE_CALL);
}

static void write_calls(struct viewer_data *data)
{
    struct column_table table = {.time = data->timeline.start};
    for_each (span, &data->timeline.spans) {
        if (span->is_probed || span->end - span->start < data->shortest_call)
            continue;
        uint64_t start = time_cell(&table, span->start);
        add_row(&table, numbered_cell(&data->threads, span->thread), numbered_cell(&data->stacks, span->stack), start,
                length_cell(&table, span->end), timing_cell(span));
    }
    finish_table(data, &table);
}

static void write_probed_calls(struct viewer_data *data)
{
    struct column_table table = {.time = data->timeline.start};
    for_each (span, &data->timeline.spans) {
        if (!span->is_probed || span->end - span->start < data->shortest_call)
            continue;
        uint64_t start = time_cell(&table, span->start);
        add_row(&table, numbered_cell(&data->threads, span->thread), numbered_cell(&data->stacks, span->stack), start,
                length_cell(&table, span->end), index_cell(span->outcome), timing_cell(span));
    }
    finish_table(data, &table);
}

static void write_activities(struct viewer_data *data)
{
    struct column_table table = {.time = data->timeline.start};
    for_each (activity, &data->timeline.schedule) {
        uint64_t start = time_cell(&table, activity->start);
        add_row(&table, numbered_cell(&data->threads, activity->thread), start, length_cell(&table, activity->end),
                index_cell(activity->kind), index_cell(activity->cpu), numbered_cell(&data->threads, activity->waker),
                text_cell(data, profile_text(data->profile, activity->name)));
    }
    finish_table(data, &table);
}

static void write_resident_sizes(struct viewer_data *data)
{
    struct column_table table = {.time = data->timeline.start};
    for_each (size, &data->timeline.resident)
        add_row(&table, time_cell(&table, size->time), size->bytes);
    finish_table(data, &table);
}

static void write_names(struct json *json, const struct string_table *table, unsigned jobs)
{
    CLEANUP(arena_free) struct arena arena = {0};
    size_t count = string_count(table);
    AUTO_FREE struct abbreviation *names = allocate(count, sizeof *names);
    for (uint32_t i = 0; i < count; i++)
        names[i].whole = string_at(table, i);
    abbreviate_together(names, count, jobs, &arena);
    json_open(json, '[');
    for (size_t i = 0; i < count; i++) {
        json_open(json, '[');
        write_abbreviation(json, &names[i]);
        json_close(json, ']');
    }
    json_close(json, ']');
    viewer_end_json(json);
}

void viewer_write_tables(struct viewer_data *data, unsigned jobs)
{
    write_frames(data);
    write_stacks(data);
    write_totals(data);
    write_samples(data);
    write_calls(data);
    write_probed_calls(data);
    write_activities(data);
    write_resident_sizes(data);
    write_names(&(struct json){.stream = data->stream}, &data->names, jobs);
    struct json *json = &(struct json){.stream = data->stream};
    json_open(json, '[');
    for (uint32_t string = 0; string < string_count(&data->strings); string++)
        json_string(json, string_at(&data->strings, string));
    json_close(json, ']');
    viewer_end_json(json);
}
