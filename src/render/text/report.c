#include "render/text/report.h"

#include "render/escape.h"

#include <inttypes.h>

struct breakdown_names names_of_breakdown(enum breakdown by)
{
    static const struct breakdown_names names[] = {
        [BY_FUNCTION] = {"function", "module"}, [BY_MODULE] = {"module", NULL},   [BY_LINE] = {"line", "function"},
        [BY_THREAD] = {"thread", NULL},         [BY_PROCESS] = {"process", NULL},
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

void begin_tsv_row(FILE *stream, const struct profile *profile, const char *name, struct tally tally)
{
    unsigned decimals = profile->unit.decimals;
    fprintf(stream, "%s\t%s\t%s\t%" PRIu64 "\t%" PRIu64, as_decimal(tally.self.weight, decimals).text,
            as_decimal(tally.total.weight, decimals).text, name, tally.self.count, tally.total.count);
}

void begin_json_table(FILE *stream, const struct profile *profile, const struct quality *quality, const char *by)
{
    unsigned decimals = profile->unit.decimals;
    fprintf(stream, "{\"by\": \"%s\", \"unit\": ", by);
    write_json_string(stream, decimals ? unit_with_decimals(0) : profile_text(profile, profile->unit.name));
    fprintf(stream, ", \"weight\": %s, \"samples\": %" PRIu64 ", \"rows\": [",
            as_decimal(quality->all.weight, decimals).text, quality->all.count);
}

void begin_json_row(FILE *stream, const struct profile *profile, const char *name, struct tally tally, bool is_first)
{
    unsigned decimals = profile->unit.decimals;
    fprintf(stream, "%s\n  {\"self\": %s, \"total\": %s, \"name\": ", is_first ? "" : ",",
            as_decimal(tally.self.weight, decimals).text, as_decimal(tally.total.weight, decimals).text);
    write_json_string(stream, name);
    fprintf(stream, ", \"self_samples\": %" PRIu64 ", \"total_samples\": %" PRIu64, tally.self.count,
            tally.total.count);
}

void write_summary(struct page *page, const struct profile *profile, const struct quality *quality)
{
    text_buffer summary = {0};
    add_profile_summary(&summary, profile, quality);
    page_paragraph(page, "%s", summary.items);
    page_end_line(page, INK_PLAIN, "");
    vector_free(&summary);
}

static void write_tsv(FILE *stream, const struct profile *profile, const struct total *rows, size_t count,
                      const char *within)
{
    fprintf(stream, TSV_HEADER "%s%s\n", within ? "\t" : "", within ? within : "");
    for (size_t i = 0; i < count; i++) {
        begin_tsv_row(stream, profile, rows[i].name, rows[i].tally);
        fprintf(stream, "%s%s\n", within ? "\t" : "", rows[i].within);
    }
}

static void write_json(FILE *stream, const struct profile *profile, const struct quality *quality,
                       const struct total *rows, size_t count, struct breakdown_names columns)
{
    begin_json_table(stream, profile, quality, columns.name);
    for (size_t i = 0; i < count; i++) {
        begin_json_row(stream, profile, rows[i].name, rows[i].tally, i == 0);
        if (columns.within) {
            fprintf(stream, ", \"%s\": ", columns.within);
            write_json_string(stream, rows[i].within);
        }
        fputs("}", stream);
    }
    fputs("\n]}\n", stream);
}

// A width of 0 leaves the column out.
struct table_layout {
    enum breakdown by;
    size_t weight_width, middle_width;
};

enum { SHARE_WIDTH = 6, WEIGHT_WIDTH = 9, WIDEST_MIDDLE = 60, NARROW_PAGE = 60 };

// The long text comes last: a function after its module, but a line before its function.
static struct table_layout lay_out(const struct page *page, const struct profile *profile, uint64_t whole,
                                   const struct total *rows, size_t count, enum breakdown by)
{
    struct table_layout layout = {by, MAX(WEIGHT_WIDTH, weight_width(profile, whole)), 0};
    for (size_t i = 0; i < count && names_of_breakdown(by).within; i++)
        layout.middle_width = MAX(layout.middle_width, count_columns(by == BY_LINE ? rows[i].name : rows[i].within));
    if (layout.middle_width)
        layout.middle_width =
            MIN(MAX(layout.middle_width, strlen("module")), MIN(WIDEST_MIDDLE, page->width / (by == BY_LINE ? 3 : 4)));
    if (page->width < NARROW_PAGE)
        layout = (struct table_layout){by, 0, by == BY_LINE ? layout.middle_width : 0};
    return layout;
}

static void end_row(struct page *page, struct table_layout layout, enum ink ink, const char *weight, const char *name,
                    const char *within)
{
    if (layout.weight_width)
        page_add_figure(page, ink, weight, layout.weight_width);
    if (layout.middle_width)
        page_add_name(page, ink, layout.by == BY_LINE ? name : within, layout.middle_width);
    page_end_line(page, ink, layout.by == BY_LINE ? within : name);
}

static void write_table(FILE *stream, const struct profile *profile, const struct quality *quality,
                        const struct totals *totals, size_t count, enum breakdown by)
{
    struct page page = page_open(stream);
    uint64_t whole = quality->all.weight;
    struct table_layout layout = lay_out(&page, profile, whole, totals->rows.items, count, by);
    write_summary(&page, profile, quality);
    page_add_figure(&page, INK_BOLD, "self", SHARE_WIDTH);
    page_add_figure(&page, INK_BOLD, "total", SHARE_WIDTH);
    end_row(&page, layout, INK_BOLD, profile->unit.kind == UNIT_NANOSECONDS ? "self time" : "weight",
            names_of_breakdown(by).name, names_of_breakdown(by).within);
    for (size_t i = 0; i < count; i++) {
        const struct total *row = &totals->rows.items[i];
        uint64_t self = row->tally.self.weight;
        page_add_figure(&page, ink_of_share(self, whole), as_percentage(self, whole).text, SHARE_WIDTH);
        page_add_figure(&page, INK_PLAIN, as_percentage(row->tally.total.weight, whole).text, SHARE_WIDTH);
        end_row(&page, layout, INK_PLAIN, as_weight(profile, self).text, row->name, row->within);
    }
    if (count < totals->rows.count) {
        page_end_line(&page, INK_PLAIN, "");
        page_paragraph(&page, "… and %s more. --limit 0 shows all.", with_commas(totals->rows.count - count).text);
    }
    page_close(&page);
}

void write_report(FILE *stream, const struct profile *profile, const struct quality *quality,
                  struct report_options options)
{
    struct totals totals;
    totals_build(&totals, profile, options.by);
    size_t count = options.limit ? MIN(options.limit, totals.rows.count) : totals.rows.count;
    if (options.format == FORMAT_TSV)
        write_tsv(stream, profile, totals.rows.items, count, names_of_breakdown(options.by).within);
    else if (options.format == FORMAT_JSON)
        write_json(stream, profile, quality, totals.rows.items, count, names_of_breakdown(options.by));
    else
        write_table(stream, profile, quality, &totals, count, options.by);
    totals_free(&totals);
}
