#include "render/text/report.h"

#include "analysis/call_site.h"

#include <inttypes.h>

struct breakdown_names names_of_breakdown(enum breakdown by)
{
    static const struct breakdown_names names[] = {
        [BY_FUNCTION] = {"function", "module"}, [BY_MODULE] = {"module", NULL},
        [BY_LINE] = {"line", "function"},       [BY_THREAD] = {"thread", NULL},
        [BY_PROCESS] = {"process", "files"},    [BY_CALL_SITE] = {"call-site", "waited_in"},
    };
    return names[by];
}

struct short_text as_weight(const struct profile *profile, uint64_t weight)
{
    unsigned decimals = profile->unit.decimals;
    return decimals                                           ? as_decimal(weight, decimals)
           : profile->unit.kind == UNIT_NANOSECONDS && weight ? as_duration(weight)
                                                              : with_commas(weight);
}

size_t weight_width(const struct profile *profile, uint64_t greatest)
{
    return profile->unit.kind == UNIT_NANOSECONDS ? MAX(strlen("1.23 ms"), count_columns(as_duration(greatest).text))
                                                  : strlen(with_commas(greatest).text);
}

void begin_tsv_row(FILE *stream, const struct profile *profile, const char *name, struct cost cost)
{
    unsigned decimals = profile->unit.decimals;
    fprintf(stream, "%s\t%s\t%s\t%" PRIu64 "\t%" PRIu64, as_decimal(cost.self.weight, decimals).text,
            as_decimal(cost.total.weight, decimals).text, name, cost.self.count, cost.total.count);
}

void begin_json_table(struct json *json, const struct profile *profile, const struct quality *quality, const char *by)
{
    unsigned decimals = profile->unit.decimals;
    json_open(json, '{');
    json_string(json_key(json, "by"), by);
    json_string(json_key(json, "unit"), decimals ? unit_with_decimals(0) : profile_text(profile, profile->unit.name));
    json_decimal(json_key(json, "weight"), quality->all.weight, decimals);
    json_number(json_key(json, "samples"), quality->all.count);
    json_open(json_key(json, "rows"), '[');
}

void begin_json_row(struct json *json, const struct profile *profile, const char *name, struct cost cost)
{
    json_open(json_new_line(json, 2), '{');
    json_decimal(json_key(json, "self"), cost.self.weight, profile->unit.decimals);
    json_decimal(json_key(json, "total"), cost.total.weight, profile->unit.decimals);
    json_string(json_key(json, "name"), name);
    json_number(json_key(json, "self_samples"), cost.self.count);
    json_number(json_key(json, "total_samples"), cost.total.count);
}

void end_json_table(struct json *json)
{
    json_close_on_new_line(json, 0, ']');
    json_close(json, '}');
    json_end(json);
}

void write_summary(struct printer *printer, const struct profile *profile, const struct quality *quality)
{
    AUTO_FREE text_buffer summary = {0};
    add_profile_summary(&summary, profile, quality);
    printer_paragraph(printer, "%s", summary.items);
    printer_end_line(printer, STYLE_PLAIN, "");
}

void write_caution(struct printer *printer, const struct profile *profile, uint64_t count)
{
    if (!has_too_few_samples(profile, count))
        return;
    printer_end_line(printer, STYLE_PLAIN, "");
    printer_paragraph(printer, TOO_FEW_SAMPLES " Record for longer, or raise -F.");
}

static void write_tsv(FILE *stream, const struct profile *profile, const struct total *rows, size_t count,
                      const char *within)
{
    fprintf(stream, TSV_HEADER "%s%s\n", within ? "\t" : "", within ? within : "");
    for (size_t i = 0; i < count; i++) {
        begin_tsv_row(stream, profile, rows[i].name, rows[i].cost);
        fprintf(stream, "%s%s\n", within ? "\t" : "", rows[i].within);
    }
}

static void write_json(FILE *stream, const struct profile *profile, const struct quality *quality,
                       const struct total *rows, size_t count, struct breakdown_names columns)
{
    struct json *json = JSON_FOR_REPORTS(stream);
    begin_json_table(json, profile, quality, columns.name);
    for (size_t i = 0; i < count; i++) {
        begin_json_row(json, profile, rows[i].name, rows[i].cost);
        if (columns.within)
            json_string(json_key(json, columns.within), rows[i].within);
        json_close(json, '}');
    }
    end_json_table(json);
}

// A width of 0 leaves the column out.
struct table_layout {
    enum breakdown by;
    size_t weight_width, middle_width;
};

enum { SHARE_WIDTH = 6, WEIGHT_WIDTH = 9, WIDEST_MIDDLE = 60, NARROW_TERMINAL = 60 };

// The long text comes last: a function after its module, but a line before its function and a process before its files.
static bool name_comes_first(enum breakdown by)
{
    return by == BY_LINE || by == BY_PROCESS;
}

// Returns the text of the middle column. The row of code without a line has its function's name as its own.
static const char *middle_text(enum breakdown by, const char *name, const char *within)
{
    return !name_comes_first(by) ? within : by == BY_LINE && equal_strings(name, within) ? "[no line]" : name;
}

static struct table_layout lay_out(const struct printer *printer, const struct profile *profile, uint64_t whole,
                                   const struct total *rows, size_t count, enum breakdown by)
{
    struct table_layout layout = {by, MAX(WEIGHT_WIDTH, weight_width(profile, whole)), 0};
    for (size_t i = 0; i < count && names_of_breakdown(by).within; i++)
        layout.middle_width = MAX(layout.middle_width, count_columns(middle_text(by, rows[i].name, rows[i].within)));
    if (layout.middle_width)
        layout.middle_width = MIN(MAX(layout.middle_width, strlen(by == BY_PROCESS ? "process" : "module")),
                                  MIN(WIDEST_MIDDLE, printer->width / (name_comes_first(by) ? 3 : 4)));
    if (printer->width < NARROW_TERMINAL)
        layout = (struct table_layout){by, 0, name_comes_first(by) ? layout.middle_width : 0};
    return layout;
}

static void end_row(struct printer *printer, struct table_layout layout, enum text_style style, const char *weight,
                    const char *name, const char *within)
{
    if (layout.weight_width)
        printer_add_figure(printer, style, weight, layout.weight_width);
    if (layout.middle_width)
        printer_add_name(printer, style, middle_text(layout.by, name, within), layout.middle_width);
    printer_end_line(printer, style, name_comes_first(layout.by) ? within : name);
}

static void write_costs(struct printer *printer, const struct profile *profile, uint64_t whole,
                        const struct total *rows, size_t count, enum breakdown by)
{
    struct table_layout layout = lay_out(printer, profile, whole, rows, count, by);
    printer_add_figure(printer, STYLE_BOLD, "self", SHARE_WIDTH);
    printer_add_figure(printer, STYLE_BOLD, "total", SHARE_WIDTH);
    end_row(printer, layout, STYLE_BOLD, profile->unit.kind == UNIT_NANOSECONDS ? "self time" : "weight",
            names_of_breakdown(by).name, names_of_breakdown(by).within);
    for (size_t i = 0; i < count; i++) {
        uint64_t self = rows[i].cost.self.weight;
        printer_add_figure(printer, style_of_share(self, whole), as_percentage(self, whole).text, SHARE_WIDTH);
        printer_add_figure(printer, STYLE_PLAIN, as_percentage(rows[i].cost.total.weight, whole).text, SHARE_WIDTH);
        end_row(printer, layout, STYLE_PLAIN, as_weight(profile, self).text, rows[i].name, rows[i].within);
    }
}

// A call site has no callees, so the number of waits takes the place of the total.
static void write_call_sites(struct printer *printer, const struct profile *profile, uint64_t whole,
                             const struct total *rows, size_t count)
{
    struct table_layout layout = lay_out(printer, profile, whole, rows, count, BY_CALL_SITE);
    bool is_heap = is_heap_profile(profile);
    const char *count_title = is_heap ? "samples" : "count";
    size_t count_width = strlen(count_title);
    for (size_t i = 0; i < count; i++)
        count_width = MAX(count_width, strlen(with_commas(rows[i].cost.self.count).text));
    layout.middle_width = MAX(layout.middle_width, strlen("waited in"));
    printer_add_figure(printer, STYLE_BOLD, "share", SHARE_WIDTH);
    printer_add_figure(printer, STYLE_BOLD, count_title, count_width);
    end_row(printer, layout, STYLE_BOLD,
            profile->unit.kind == UNIT_NANOSECONDS ? "time"
            : is_heap                              ? profile_text(profile, profile->unit.name)
                                                   : "weight",
            "call site", is_heap ? "called" : "waited in");
    for (size_t i = 0; i < count; i++) {
        struct amount waits = rows[i].cost.self;
        printer_add_figure(printer, style_of_share(waits.weight, whole), as_percentage(waits.weight, whole).text,
                           SHARE_WIDTH);
        printer_add_figure(printer, STYLE_PLAIN, with_commas(waits.count).text, count_width);
        end_row(printer, layout, STYLE_PLAIN, as_weight(profile, waits.weight).text, rows[i].name, rows[i].within);
    }
}

static void write_table(FILE *stream, const struct profile *profile, const struct quality *quality,
                        const struct totals *totals, size_t count, struct report_options options)
{
    CLEANUP(printer_close) struct printer printer = printer_open(stream);
    write_summary(&printer, profile, quality);
    if (options.by == BY_CALL_SITE)
        write_call_sites(&printer, profile, quality->all.weight, totals->rows.items, count);
    else
        write_costs(&printer, profile, quality->all.weight, totals->rows.items, count, options.by);
    if (count < totals->rows.count) {
        printer_end_line(&printer, STYLE_PLAIN, "");
        // This line is not wrapped, so that its command can be copied.
        fprintf(stream, "… and %s more. %s shows all.\n", with_commas(totals->rows.count - count).text,
                options.command_for_all ? options.command_for_all : "--limit 0");
    }
    write_caution(&printer, profile, quality->all.count);
}

void write_report(FILE *stream, const struct profile *profile, const struct quality *quality,
                  struct report_options options)
{
    CLEANUP(totals_free) struct totals totals;
    if (options.skips_inlined)
        totals_build_without_inlined(&totals, profile);
    else
        totals_build(&totals, profile, options.by);
    if (options.order == SORT_TOTAL)
        totals_sort_by_total(&totals);
    size_t count = limited_row_count(options, totals.rows.count);
    if (options.format == FORMAT_TSV)
        write_tsv(stream, profile, totals.rows.items, count, names_of_breakdown(options.by).within);
    else if (options.format == FORMAT_JSON)
        write_json(stream, profile, quality, totals.rows.items, count, names_of_breakdown(options.by));
    else
        write_table(stream, profile, quality, &totals, count, options);
}
