// Writes the changes between two profiles as a table, TSV or JSON.
#include "render/diff.h"

#include "render/text/printer.h"

#include <math.h>

// A mean of several runs can be a fraction of a sample, which is shown to two decimals.
static struct short_text as_mean_weight(const struct profile *profile, double weight)
{
    if (weight == floor(weight) || weight >= 100 || profile->unit.decimals || profile->unit.kind == UNIT_NANOSECONDS)
        return as_weight(profile, (uint64_t)round(fmin(weight, 0x1.fffffffffffffp63)));
    return as_decimal((uint64_t)round(100 * weight), 2);
}

struct short_text as_side(const struct comparison *comparison, bool absolute, struct amount_pair pair, enum side side)
{
    return absolute ? as_mean_weight(&comparison->both, cost_per_run(&comparison->design, pair, side))
                    : as_percentage(pair.sides[side].weight, comparison->all.sides[side].weight);
}

struct short_text as_change(const struct comparison *comparison, const struct noise_model *noise,
                            struct amount_pair pair)
{
    struct short_text result = {"0"};
    double before = cost_per_run(noise->design, pair, BEFORE), after = cost_per_run(noise->design, pair, AFTER);
    double points = 100 * noise_model_change(noise, pair);
    if (noise->absolute && before != after)
        snprintf(result.text, sizeof result.text, "%c%.40s", after > before ? '+' : '-',
                 as_mean_weight(&comparison->both, fabs(after - before)).text);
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

static void write_tsv_measure(FILE *stream, const struct measure *measure, unsigned decimals)
{
    const struct amount *sides = measure->amounts.sides;
    fprintf(stream, "\t%s\t%s\t%.4f\t%d", as_decimal(sides[BEFORE].weight, decimals).text,
            as_decimal(sides[AFTER].weight, decimals).text, 100 * measure->change, measure->is_significant);
}

static void write_json_measure(struct json *json, const struct measure *measure, unsigned decimals)
{
    json_open(json, '{');
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        json_decimal(json_key(json, name_of_side(side)), measure->amounts.sides[side].weight, decimals);
    json_fixed(json_key(json, "change"), 100 * measure->change, 4);
    if (isfinite(measure->margin))
        json_fixed(json_key(json, "margin"), 100 * measure->margin, 4);
    json_bool(json_key(json, "significant"), measure->is_significant);
    json_close(json, '}');
}

static void write_tsv(FILE *stream, const struct comparison *comparison, const row_vector *rows, const char *within)
{
    fprintf(stream,
            "name\tself_before\tself_after\tself_change\tself_significant\ttotal_before\ttotal_after\ttotal_change\t"
            "total_significant%s%s\n",
            within ? "\t" : "", within ? within : "");
    for_each (row, rows) {
        fputs((*row)->name, stream);
        write_tsv_measure(stream, &(*row)->self, comparison->both.unit.decimals);
        write_tsv_measure(stream, &(*row)->total, comparison->both.unit.decimals);
        fprintf(stream, "%s%s\n", within ? "\t" : "", (*row)->within);
    }
}

static void write_json(FILE *stream, const struct comparison *comparison, const struct changes *changes,
                       const row_vector *rows, const struct diff_options *options)
{
    struct breakdown_names columns = names_of_breakdown(options->table.by);
    unsigned decimals = comparison->both.unit.decimals;
    struct json *json = JSON_FOR_REPORTS(stream);
    json_open(json, '{');
    json_string(json_key(json, "by"), columns.name);
    json_bool(json_key(json, "absolute"), options->absolute);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        json_open(json_key(json, name_of_side(side)), '{');
        json_string(json_key(json, "name"), options->names[side]);
        json_decimal(json_key(json, "weight"), comparison->all.sides[side].weight, decimals);
        json_number(json_key(json, "samples"), comparison->all.sides[side].count);
        json_number(json_key(json, "runs"), comparison->design.runs[side]);
        json_number(json_key(json, "repeats"), comparison->design.repeat_counts[side]);
        json_close(json, '}');
    }
    if (options->absolute)
        write_json_measure(json_key(json, "whole"), &changes->whole, decimals);
    json_open(json_key(json, "rows"), '[');
    for_each (row, rows) {
        json_open(json_new_line(json, 2), '{');
        json_string(json_key(json, "name"), (*row)->name);
        write_json_measure(json_key(json, "self"), &(*row)->self, decimals);
        write_json_measure(json_key(json, "total"), &(*row)->total, decimals);
        if (columns.within)
            json_string(json_key(json, columns.within), (*row)->within);
        json_close(json, '}');
    }
    end_json_table(json);
}

struct table_writer {
    struct printer printer;
    const struct comparison *comparison;
    const struct noise_model *noise;
    size_t figure_width;
    bool are_calls;
    bool shows_sides; // there is room for more than the changes
};

static void add_measure(struct table_writer *writer, const struct measure *measure)
{
    for (enum side side = BEFORE; side < SIDE_COUNT && writer->shows_sides; side++)
        printer_add_figure(&writer->printer, STYLE_PLAIN,
                           as_side(writer->comparison, writer->noise->absolute, measure->amounts, side).text,
                           writer->figure_width);
    char text[64];
    snprintf(text, sizeof text, "%s%c", as_change(writer->comparison, writer->noise, measure->amounts).text,
             measure->is_significant ? '*' : ' ');
    printer_add_figure(&writer->printer,
                       !measure->is_significant ? STYLE_FAINT
                       : measure->change > 0    ? STYLE_RED
                                                : STYLE_GREEN,
                       text, writer->figure_width + 2);
}

static void write_heading(struct table_writer *writer, const char *heading)
{
    static const char *const measures[] = {"self", "total"};
    struct printer *printer = &writer->printer;
    printer_end_line(printer, STYLE_PLAIN, "");
    for (size_t i = 0; i < COUNT_OF(measures) && writer->shows_sides; i++)
        printer_add_figure(printer, STYLE_BOLD, measures[i],
                           writer->figure_width + (i ? 2 * writer->figure_width + 6 : 0));
    if (writer->shows_sides)
        printer_end_line(printer, STYLE_PLAIN, "");
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        for (enum side side = BEFORE; side < SIDE_COUNT && writer->shows_sides; side++)
            printer_add_figure(printer, STYLE_BOLD, name_of_side(side), writer->figure_width);
        printer_add_figure(printer, STYLE_BOLD,
                           writer->shows_sides ? "change "
                           : i                 ? "total "
                                               : "self ",
                           writer->figure_width + 2);
    }
    printer_end_line(printer, STYLE_BOLD, heading);
}

static void write_whole(struct table_writer *writer, const struct measure *whole)
{
    printer_paragraph(&writer->printer, "%s went from %s to %s: %+.1f%%, %s the noise.",
                      writer->are_calls ? "The mean call" : "A whole run",
                      as_side(writer->comparison, true, whole->amounts, BEFORE).text,
                      as_side(writer->comparison, true, whole->amounts, AFTER).text, 100 * whole->change,
                      whole->is_significant ? "beyond" : "within");
}

static void write_method(struct printer *printer, const struct noise_model *noise, bool are_calls)
{
    const char *unit = noise->absolute ? "" : "Changes are in percentage points. ";
    if (design_has_repeats(noise->design) || noise->design->is_paired)
        printer_paragraph(printer,
                          "%sThe noise is how the repeats vary, by %s t-test at 99%% confidence for the whole table.",
                          unit, noise->design->is_paired ? "a paired" : "Welch's");
    else if (are_calls)
        printer_paragraph(printer,
                          "%sThe noise is that of sampling, by a G-test at 99%% confidence for the whole table. A row "
                          "needs ten samples or waits for a mark.",
                          unit);
    else
        printer_paragraph(
            printer,
            "%sThe noise is only that of sampling, by a G-test at 99%% confidence for the whole table. One "
            "recording a side cannot show how runs vary, so a mark may be the machine's doing%s. To be sure, "
            "use `perflame compare`, or give several recordings a side.",
            unit, noise->absolute ? "" : ", and shares cannot show that everything got slower");
}

static void write_verdict(struct table_writer *writer, const struct changes *changes, size_t shown, const char *noun)
{
    size_t real[3] = {0}, changed = 0;
    for_each (row, &changes->rows) {
        real[direction_of(row) + 1] += leading_measure(row)->is_significant;
        changed += direction_of(row) != 0;
    }
    struct printer *printer = &writer->printer;
    printer_end_line(printer, STYLE_PLAIN, "");
    if (shown < changed)
        printer_paragraph(printer, "… and %s more. --limit 0 shows all.", with_commas(changed - shown).text);
    if (writer->noise->absolute)
        write_whole(writer, &changes->whole);
    if (real[0] || real[2])
        printer_paragraph(printer, "Beyond the noise (*), %s %s%s grew and %s shrank.", with_commas(real[2]).text, noun,
                          plural(real[2]), with_commas(real[0]).text);
    else if (changes->whole.is_significant)
        printer_paragraph(printer, "No single %s's change exceeds the noise.", noun);
    else
        printer_paragraph(printer, "No change exceeds the noise.");
    write_method(printer, writer->noise, writer->are_calls);
}

static void write_table(FILE *stream, const struct comparison *comparison, const struct changes *changes,
                        const row_vector *rows, const struct diff_options *options)
{
    enum { SHARE_WIDTH = 6, ROOM_FOR_NAMES = 24 };
    struct table_writer writer = {printer_open(stream), comparison,         &changes->noise,
                                  SHARE_WIDTH,          options->are_calls, true};
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        printer_paragraph(&writer.printer, "%s: %s: %s", name_of_side(side), options->names[side],
                          options->summaries[side]);
        if (options->absolute)
            writer.figure_width =
                MAX(writer.figure_width, weight_width(&comparison->both, comparison->all.sides[side].weight));
    }
    writer.shows_sides = writer.printer.width >= 6 * writer.figure_width + 16 + ROOM_FOR_NAMES;
    for_each (row, rows) {
        if (row == rows->items || direction_of(*row) != direction_of(row[-1]))
            write_heading(&writer, direction_of(*row) > 0 ? "grew" : "shrank");
        add_measure(&writer, &(*row)->self);
        add_measure(&writer, &(*row)->total);
        const struct amount *totals = (*row)->total.amounts.sides;
        const char *remark = !totals[BEFORE].count ? " (new)" : !totals[AFTER].count ? " (vanished)" : "";
        AUTO_FREE text_buffer name = {0};
        add_fitted(&name, (*row)->name,
                   MAX(writer.printer.width - MIN(writer.printer.used + strlen(remark), writer.printer.width), 4));
        text_add(&name, remark);
        printer_end_line(&writer.printer, STYLE_PLAIN, name.items);
    }
    write_verdict(&writer, changes, rows->count, names_of_breakdown(options->table.by).name);
    printer_close(&writer.printer);
}

void write_diff_table(FILE *stream, const struct comparison *comparison, const struct changes *changes,
                      const struct diff_options *options)
{
    AUTO_FREE row_vector rows = pick_rows(changes, options->table);
    if (options->table.format == FORMAT_TSV)
        write_tsv(stream, comparison, &rows, names_of_breakdown(options->table.by).within);
    else if (options->table.format == FORMAT_JSON)
        write_json(stream, comparison, changes, &rows, options);
    else
        write_table(stream, comparison, changes, &rows, options);
}
