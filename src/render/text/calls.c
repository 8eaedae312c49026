#include "render/text/calls.h"

#include "render/text/probed_calls.h"

#include <inttypes.h>

static const struct column {
    const char *name;
    size_t offset;
    enum { COLUMN_COUNT, COLUMN_INSTRUCTIONS, COLUMN_TIME, COLUMN_DURATION } kind;
    const char *heading; // NULL if it is only for programs
} columns[] = {
    {"calls", offsetof(struct call_row, summary.calls), COLUMN_COUNT, "calls"},
    {"self_instructions", offsetof(struct call_row, self_instructions), COLUMN_INSTRUCTIONS, "instructions"},
    {"self_ns", offsetof(struct call_row, self_time), COLUMN_TIME, "self"},
    {"total_ns", offsetof(struct call_row, total_time), COLUMN_TIME, "total"},
    {"min_ns", offsetof(struct call_row, summary.least), COLUMN_DURATION, "min"},
    {"median_ns", offsetof(struct call_row, summary.median), COLUMN_DURATION, "median"},
    {"p99_ns", offsetof(struct call_row, summary.percentile_99), COLUMN_DURATION, "p99"},
    {"max_ns", offsetof(struct call_row, summary.most), COLUMN_DURATION, "max"},
    {"finished_calls", offsetof(struct call_row, summary.finished_calls), COLUMN_COUNT, NULL},
    {"total_instructions", offsetof(struct call_row, total_instructions), COLUMN_INSTRUCTIONS, NULL},
};

static uint64_t value_of(const struct call_row *row, const struct column *column)
{
    return *(const uint64_t *)((const char *)row + column->offset);
}

// Probes count no instructions, and a trace may lack times.
static bool has_column(const struct profile *profile, const struct column *column)
{
    bool is_probed = profile->probes.functions.count > 0;
    return column->kind == COLUMN_COUNT ||
           (column->kind == COLUMN_INSTRUCTIONS ? !is_probed : is_probed || profile->unit.kind == UNIT_NANOSECONDS);
}

static bool is_known(const struct profile *profile, const struct call_row *row, const struct column *column)
{
    return has_column(profile, column) && (column->kind != COLUMN_DURATION || row->summary.finished_calls);
}

static void write_tsv(FILE *stream, const struct profile *profile, const struct call_row *rows, size_t count)
{
    fputs("name", stream);
    for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++)
        fprintf(stream, "\t%s", column->name);
    fputs("\tmodule", stream);
    if (profile->probes.functions.count)
        write_probed_tsv_header(stream);
    fputc('\n', stream);
    for (size_t i = 0; i < count; i++) {
        fputs(rows[i].name, stream);
        for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++)
            fprintf(stream, "\t%" PRIu64, value_of(&rows[i], column));
        fprintf(stream, "\t%s", rows[i].module);
        if (rows[i].probed)
            write_probed_tsv_cells(stream, rows[i].probed);
        fputc('\n', stream);
    }
}

static void write_if_known(struct json *json, uint64_t number, bool known)
{
    if (known)
        json_number(json, number);
    else
        json_raw(json, "null");
}

static void write_json(FILE *stream, const struct profile *profile, const struct call_row *rows, size_t count)
{
    const struct hardware_trace *trace = &profile->trace;
    struct json *json = JSON_FOR_REPORTS(stream);
    json_open(json, '{');
    json_string(json_key(json, "clock"), trace->clock);
    write_if_known(json_key(json, "resolution_ns"), trace->resolution, trace->clock);
    if (profile->probes.functions.count)
        write_if_known(json_key(json, "probe_cost_ns"), profile->probes.cost, profile->probes.cost);
    json_open(json_key(json, "rows"), '[');
    for (size_t i = 0; i < count; i++) {
        const struct call_row *row = &rows[i];
        json_open(json_new_line(json, 2), '{');
        json_string(json_key(json, "name"), row->name);
        for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++)
            write_if_known(json_key(json, column->name), value_of(row, column), is_known(profile, row, column));
        json_string(json_key(json, "module"), row->module);
        if (row->probed)
            write_probed_json(json, profile, row->probed);
        json_close(json, '}');
    }
    end_json_table(json);
}

static struct short_text cell(const struct profile *profile, const struct call_row *row, const struct column *column)
{
    if (!is_known(profile, row, column))
        return (struct short_text){"-"};
    return (column->kind <= COLUMN_INSTRUCTIONS ? with_commas : as_duration)(value_of(row, column));
}

void add_resolution(text_buffer *text, const struct hardware_trace *trace)
{
    if (trace->clock)
        text_format(text, "time resolution: %s, the mean between the trace's %s packets",
                    as_duration(trace->resolution).text, trace->clock);
    else
        text_add(text, "time resolution: none, as the trace does not tell the time");
}

static void write_table(FILE *stream, const struct profile *profile, const struct call_times *times, size_t count,
                        struct report_options options)
{
    struct quality quality = profile_quality(profile);
    AUTO_FREE text_buffer summary = {0};
    if (profile->probes.functions.count) {
        add_probed_summary(&summary, profile);
    } else {
        add_profile_summary(&summary, profile, &quality);
        text_add(&summary, "\n");
        add_resolution(&summary, &profile->trace);
    }
    fprintf(stream, "%s\n\n", summary.items);
    const struct call_row *rows = times->rows.items;
    int widths[COUNT_OF(columns)] = {0};
    for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++) {
        if (!column->heading || !has_column(profile, column))
            continue;
        size_t width = strlen(column->heading);
        for (size_t i = 0; i < count; i++)
            width = MAX(width, count_characters(cell(profile, &rows[i], column).text));
        fprintf(stream, "%*s  ", widths[column - columns] = (int)width, column->heading);
    }
    fputs("function\n", stream);
    for (size_t i = 0; i < count; i++) {
        for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++) {
            struct short_text text = cell(profile, &rows[i], column);
            if (widths[column - columns])
                fprintf(stream, "%*s%s  ", widths[column - columns] - (int)count_characters(text.text), "", text.text);
        }
        fprintf(stream, "%s\n", rows[i].name);
    }
    if (count < times->rows.count)
        fprintf(stream, "\n… and %s more. %s shows all.\n", with_commas(times->rows.count - count).text,
                options.command_for_all ? options.command_for_all : "--limit 0");
    if (profile->probes.functions.count)
        write_probed_details(stream, profile, rows, count);
}

void write_calls(FILE *stream, const struct profile *profile, const struct call_times *times,
                 struct report_options options)
{
    size_t count = limited_row_count(options, times->rows.count);
    if (options.format == FORMAT_TSV)
        write_tsv(stream, profile, times->rows.items, count);
    else if (options.format == FORMAT_JSON)
        write_json(stream, profile, times->rows.items, count);
    else
        write_table(stream, profile, times, count, options);
}
