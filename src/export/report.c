#include "export/report.h"

#include "export/escape.h"

#include <inttypes.h>

static const struct {
    const char *name, *within;
} columns[] = {
    [BY_FUNCTION] = {"function", "module"}, [BY_MODULE] = {"module", NULL},   [BY_LINE] = {"line", "function"},
    [BY_THREAD] = {"thread", NULL},         [BY_PROCESS] = {"process", NULL},
};

static void write_tsv(FILE *stream, const struct total *rows, size_t count, const char *within)
{
    fprintf(stream, "self\ttotal\tname\tself_samples\ttotal_samples%s%s\n", within ? "\t" : "", within ? within : "");
    for (const struct total *row = rows; row < rows + count; row++) {
        const struct tally *tally = &row->tally;
        fprintf(stream, "%" PRIu64 "\t%" PRIu64 "\t%s\t%" PRIu64 "\t%" PRIu64 "%s%s\n", tally->self.weight,
                tally->total.weight, row->name, tally->self.count, tally->total.count, within ? "\t" : "", row->within);
    }
}

static void write_json(FILE *stream, const struct profile *profile, const struct quality *quality,
                       const struct total *rows, size_t count, enum breakdown by)
{
    fprintf(stream, "{\"by\": \"%s\", \"unit\": ", columns[by].name);
    write_json_string(stream, profile_text(profile, profile->unit));
    fprintf(stream, ", \"weight\": %" PRIu64 ", \"samples\": %" PRIu64 ", \"rows\": [", quality->all.weight,
            quality->all.count);
    for (size_t i = 0; i < count; i++) {
        const struct tally *tally = &rows[i].tally;
        fprintf(stream, "%s\n  {\"self\": %" PRIu64 ", \"total\": %" PRIu64 ", \"name\": ", i ? "," : "",
                tally->self.weight, tally->total.weight);
        write_json_string(stream, rows[i].name);
        fprintf(stream, ", \"self_samples\": %" PRIu64 ", \"total_samples\": %" PRIu64, tally->self.count,
                tally->total.count);
        if (columns[by].within) {
            fprintf(stream, ", \"%s\": ", columns[by].within);
            write_json_string(stream, rows[i].within);
        }
        fputs("}", stream);
    }
    fputs("\n]}\n", stream);
}

static void write_padded(FILE *stream, const char *text, size_t width, bool to_right)
{
    int padding = (int)(width - MIN(width, count_characters(text)));
    fprintf(stream, "%*s%s%*s  ", to_right ? padding : 0, "", text, to_right ? 0 : padding, "");
}

// The long text comes last: a function after its module, but a line before its function.
static void write_names(FILE *stream, enum breakdown by, const char *name, const char *within, size_t width)
{
    if (columns[by].within)
        write_padded(stream, by == BY_LINE ? name : within, width, false);
    fprintf(stream, "%s\n", by == BY_LINE ? within : name);
}

static void write_table(FILE *stream, const struct profile *profile, const struct quality *quality,
                        const struct totals *totals, size_t count, enum breakdown by)
{
    enum { WIDEST_PADDING = 60, WEIGHT_WIDTH = 9 };
    text_buffer summary = {0};
    add_profile_summary(&summary, profile, quality);
    fprintf(stream, "%s\n\n", summary.items);
    vector_free(&summary);
    bool timed = profile_is_timed(profile);
    size_t width = strlen("module"),
           weight_width = timed ? WEIGHT_WIDTH : MAX(WEIGHT_WIDTH, strlen(with_commas(quality->all.weight).text));
    for (const struct total *row = totals->rows.items; count && row < totals->rows.items + count; row++)
        width = MAX(width, MIN(count_characters(by == BY_LINE ? row->name : row->within), WIDEST_PADDING));
    fprintf(stream, "%6s  %6s  ", "self", "total");
    write_padded(stream, timed ? "self time" : "weight", weight_width, true);
    write_names(stream, by, columns[by].name, columns[by].within, width);
    for (size_t i = 0; i < count; i++) {
        const struct total *row = &totals->rows.items[i];
        uint64_t self = row->tally.self.weight, all = quality->all.weight;
        fprintf(stream, "%6s  %6s  ", as_percentage(self, all).text, as_percentage(row->tally.total.weight, all).text);
        write_padded(stream, timed && self ? as_duration(self).text : with_commas(self).text, weight_width, true);
        write_names(stream, by, row->name, row->within, width);
    }
    if (count < totals->rows.count)
        fprintf(stream, "\n… and %s more. --limit 0 shows all.\n", with_commas(totals->rows.count - count).text);
}

void write_report(FILE *stream, const struct profile *profile, const struct quality *quality,
                  struct report_options options)
{
    struct totals totals;
    totals_build(&totals, profile, options.by);
    size_t count = options.limit ? MIN(options.limit, totals.rows.count) : totals.rows.count;
    if (options.format == FORMAT_TSV)
        write_tsv(stream, totals.rows.items, count, columns[options.by].within);
    else if (options.format == FORMAT_JSON)
        write_json(stream, profile, quality, totals.rows.items, count, options.by);
    else
        write_table(stream, profile, quality, &totals, count, options.by);
    totals_free(&totals);
}
