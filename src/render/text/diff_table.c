#include "render/diff.h"

#include "render/escape.h"
#include "render/text/page.h"

#include <inttypes.h>
#include <math.h>

static const char *const side_names[] = {"before", "after"};

struct short_text as_side(const struct comparison *comparison, bool absolute, struct amount_pair pair, enum side side)
{
    return absolute ? as_weight(&comparison->both, pair.sides[side].weight)
                    : as_percentage(pair.sides[side].weight, comparison->all.sides[side].weight);
}

struct short_text as_change(const struct comparison *comparison, const struct noise *noise, struct amount_pair pair)
{
    struct short_text result = {"0"};
    uint64_t before = pair.sides[BEFORE].weight, after = pair.sides[AFTER].weight;
    double points = 100 * change_of(noise, pair);
    if (noise->absolute && before != after)
        snprintf(result.text, sizeof result.text, "%c%.40s", after > before ? '+' : '-',
                 as_weight(&comparison->both, MAX(before, after) - MIN(before, after)).text);
    else if (points != 0)
        snprintf(result.text, sizeof result.text, "%+.*f", fabs(points) < 0.095 ? 2 : 1, points);
    return result;
}

static int direction_of(const struct change *change)
{
    return COMPARE(leading_measure(change)->change, 0);
}

typedef VECTOR(const struct change *) row_vector;

// People are not shown what is unchanged.
static row_vector pick_rows(const struct changes *changes, struct report_options options)
{
    row_vector rows = {0};
    size_t counts[3] = {0};
    for_each (row, &changes->rows)
        if ((direction_of(row) || options.format != FORMAT_TABLE) &&
            (!options.limit || counts[direction_of(row) + 1]++ < options.limit))
            vector_push(&rows, row);
    return rows;
}

static void write_fields(FILE *stream, const struct comparison *comparison, const struct measure *measure,
                         const char *json_name)
{
    unsigned decimals = comparison->both.unit.decimals;
    const struct amount *sides = measure->amounts.sides;
    if (json_name)
        fprintf(stream, ", \"%s\": {\"before\": %s, \"after\": %s, \"change\": %.4f, \"significant\": %s}", json_name,
                as_decimal(sides[BEFORE].weight, decimals).text, as_decimal(sides[AFTER].weight, decimals).text,
                100 * measure->change, measure->is_real ? "true" : "false");
    else
        fprintf(stream, "\t%s\t%s\t%.4f\t%d", as_decimal(sides[BEFORE].weight, decimals).text,
                as_decimal(sides[AFTER].weight, decimals).text, 100 * measure->change, measure->is_real);
}

static void write_tsv(FILE *stream, const struct comparison *comparison, const row_vector *rows, const char *within)
{
    fprintf(stream,
            "name\tself_before\tself_after\tself_change\tself_significant\ttotal_before\ttotal_after\ttotal_change\t"
            "total_significant%s%s\n",
            within ? "\t" : "", within ? within : "");
    for_each (row, rows) {
        fputs((*row)->name, stream);
        write_fields(stream, comparison, &(*row)->self, NULL);
        write_fields(stream, comparison, &(*row)->total, NULL);
        fprintf(stream, "%s%s\n", within ? "\t" : "", (*row)->within);
    }
}

static void write_json(FILE *stream, const struct comparison *comparison, const row_vector *rows,
                       const struct diff_options *options)
{
    struct breakdown_names columns = names_of_breakdown(options->table.by);
    fprintf(stream, "{\"by\": \"%s\", \"absolute\": %s", columns.name, options->absolute ? "true" : "false");
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        fprintf(stream, ", \"%s\": {\"name\": ", side_names[side]);
        write_json_string(stream, options->names[side]);
        fprintf(stream, ", \"weight\": %s, \"samples\": %" PRIu64 "}",
                as_decimal(comparison->all.sides[side].weight, comparison->both.unit.decimals).text,
                comparison->all.sides[side].count);
    }
    fputs(", \"rows\": [", stream);
    for_each (row, rows) {
        fprintf(stream, "%s\n  {\"name\": ", row == rows->items ? "" : ",");
        write_json_string(stream, (*row)->name);
        write_fields(stream, comparison, &(*row)->self, "self");
        write_fields(stream, comparison, &(*row)->total, "total");
        if (columns.within) {
            fprintf(stream, ", \"%s\": ", columns.within);
            write_json_string(stream, (*row)->within);
        }
        fputs("}", stream);
    }
    fputs("\n]}\n", stream);
}

struct table_writer {
    struct page page;
    const struct comparison *comparison;
    const struct noise *noise;
    size_t figure_width;
    bool shows_sides; // there is room for more than the changes
};

static void add_measure(struct table_writer *writer, const struct measure *measure)
{
    for (enum side side = BEFORE; side < SIDE_COUNT && writer->shows_sides; side++)
        page_add_figure(&writer->page, INK_PLAIN,
                        as_side(writer->comparison, writer->noise->absolute, measure->amounts, side).text,
                        writer->figure_width);
    char text[64];
    snprintf(text, sizeof text, "%s%c", as_change(writer->comparison, writer->noise, measure->amounts).text,
             measure->is_real ? '*' : ' ');
    page_add_figure(&writer->page,
                    !measure->is_real     ? INK_FAINT
                    : measure->change > 0 ? INK_RED
                                          : INK_GREEN,
                    text, writer->figure_width + 2);
}

static void write_heading(struct table_writer *writer, const char *heading)
{
    static const char *const measures[] = {"self", "total"};
    struct page *page = &writer->page;
    page_end_line(page, INK_PLAIN, "");
    for (size_t i = 0; i < COUNT_OF(measures) && writer->shows_sides; i++)
        page_add_figure(page, INK_BOLD, measures[i], writer->figure_width + (i ? 2 * writer->figure_width + 6 : 0));
    if (writer->shows_sides)
        page_end_line(page, INK_PLAIN, "");
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        for (enum side side = BEFORE; side < SIDE_COUNT && writer->shows_sides; side++)
            page_add_figure(page, INK_BOLD, side_names[side], writer->figure_width);
        page_add_figure(page, INK_BOLD,
                        writer->shows_sides ? "change "
                        : i                 ? "total "
                                            : "self ",
                        writer->figure_width + 2);
    }
    page_end_line(page, INK_BOLD, heading);
}

static void write_verdict(struct table_writer *writer, const struct changes *changes, size_t shown, const char *noun)
{
    size_t real[3] = {0}, changed = 0;
    for_each (row, &changes->rows) {
        real[direction_of(row) + 1] += leading_measure(row)->is_real;
        changed += direction_of(row) != 0;
    }
    struct page *page = &writer->page;
    page_end_line(page, INK_PLAIN, "");
    if (shown < changed)
        page_paragraph(page, "… and %s more. --limit 0 shows all.", with_commas(changed - shown).text);
    if (real[0] || real[2])
        page_paragraph(page, "Beyond the noise (*), %s %s%s grew and %s shrank.", with_commas(real[2]).text, noun,
                       plural(real[2]), with_commas(real[0]).text);
    else
        page_paragraph(page, "No change exceeds the noise.");
    page_paragraph(page,
                   "%sThe noise is judged by a G-test of the sample counts, with room for how runs differ, at 99%% "
                   "confidence for the whole table.",
                   writer->noise->absolute ? "" : "Changes are in percentage points. ");
}

static void write_table(FILE *stream, const struct comparison *comparison, const struct changes *changes,
                        const row_vector *rows, const struct diff_options *options)
{
    enum { SHARE_WIDTH = 6, ROOM_FOR_NAMES = 24 };
    struct table_writer writer = {page_open(stream), comparison, &changes->noise, SHARE_WIDTH, true};
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        page_paragraph(&writer.page, "%s: %s: %s", side_names[side], options->names[side], options->summaries[side]);
        if (options->absolute)
            writer.figure_width =
                MAX(writer.figure_width, weight_width(&comparison->both, comparison->all.sides[side].weight));
    }
    writer.shows_sides = writer.page.width >= 6 * writer.figure_width + 16 + ROOM_FOR_NAMES;
    for_each (row, rows) {
        if (row == rows->items || direction_of(*row) != direction_of(row[-1]))
            write_heading(&writer, direction_of(*row) > 0 ? "grew" : "shrank");
        add_measure(&writer, &(*row)->self);
        add_measure(&writer, &(*row)->total);
        const struct amount *totals = (*row)->total.amounts.sides;
        const char *remark = !totals[BEFORE].count ? " (new)" : !totals[AFTER].count ? " (vanished)" : "";
        text_buffer name = {0};
        add_fitted(&name, (*row)->name,
                   MAX(writer.page.width - MIN(writer.page.used + strlen(remark), writer.page.width), 4));
        text_add(&name, remark);
        page_end_line(&writer.page, INK_PLAIN, name.items);
        vector_free(&name);
    }
    write_verdict(&writer, changes, rows->count, names_of_breakdown(options->table.by).name);
    page_close(&writer.page);
}

void write_diff_table(FILE *stream, const struct comparison *comparison, const struct changes *changes,
                      const struct diff_options *options)
{
    row_vector rows = pick_rows(changes, options->table);
    if (options->table.format == FORMAT_TSV)
        write_tsv(stream, comparison, &rows, names_of_breakdown(options->table.by).within);
    else if (options->table.format == FORMAT_JSON)
        write_json(stream, comparison, &rows, options);
    else
        write_table(stream, comparison, changes, &rows, options);
    vector_free(&rows);
}
