#include "render/text/trial_report.h"

#include "render/escape.h"

#include <math.h>

static const char *const verdict_names[] = {
    [VERDICT_UNDECIDED] = "undecided", [VERDICT_NOT_SLOWER] = "not slower", [VERDICT_SLOWER] = "slower"};

static struct short_text as_time(double nanoseconds)
{
    return nanoseconds < 0.5 ? (struct short_text){"0"} : as_duration((uint64_t)llround(nanoseconds));
}

static struct short_text as_megabytes(double bytes)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.1f MB", bytes / 1e6);
    return result;
}

static struct short_text as_count(double count)
{
    return with_commas((uint64_t)llround(count));
}

static const struct {
    const char *name, *key;
    struct short_text (*format)(double value);
} metrics[METRIC_COUNT] = {
    [METRIC_WALL_TIME] = {"wall time", "wall_ns", as_time},
    [METRIC_UNQUEUED_TIME] = {"unqueued time", "unqueued_ns", as_time},
    [METRIC_CPU_TIME] = {"CPU time", "cpu_ns", as_time},
    [METRIC_PEAK_MEMORY] = {"peak memory", "peak_bytes", as_megabytes},
    [METRIC_INSTRUCTIONS] = {"instructions", "instructions", as_count},
};

static struct short_text as_signed_percentage(double fraction)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%+.*f%%", fabs(fraction) < 0.00095 ? 2 : 1, 100 * fraction);
    return result;
}

static struct short_text as_signed_time(double nanoseconds)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%c%.40s", nanoseconds < 0 ? '-' : '+', as_time(fabs(nanoseconds)).text);
    return result;
}

static bool is_bounded(struct interval interval)
{
    return isfinite(interval.low) && isfinite(interval.high);
}

static struct short_text as_bounds(struct interval interval, struct short_text (*format)(double value))
{
    struct short_text result = {"too few runs"};
    if (is_bounded(interval))
        snprintf(result.text, sizeof result.text, "%.20s to %.20s", format(interval.low).text,
                 format(interval.high).text);
    return result;
}

void add_relative_change(text_buffer *text, struct interval change)
{
    text_format(text, "%s (%s)", as_signed_percentage(change.estimate).text,
                as_bounds(change, as_signed_percentage).text);
}

void add_verdict(text_buffer *text, const struct trial_result *result)
{
    struct interval wall = result->metrics[result->judged].change;
    double gate = 100 * result->gate;
    text_format(text, "%s: the wall time%s changed by ", verdict_names[result->verdict],
                result->judged == METRIC_UNQUEUED_TIME ? ", less the time queued for a CPU," : "");
    add_relative_change(text, wall);
    if (result->verdict == VERDICT_SLOWER)
        text_format(text, ", which is more than the %g%% allowed", gate);
    else if (result->verdict == VERDICT_NOT_SLOWER && wall.high < 0)
        text_add(text, ", so it is faster");
    else if (result->verdict == VERDICT_NOT_SLOWER)
        text_format(text, ", which is within the %g%% allowed", gate);
    else if (isinf(result->resolution))
        text_format(text, ". No change can be shown with fewer than %d pairs of runs. Raise --max-time", FEWEST_PAIRS);
    else
        text_format(text,
                    ", and %g%% is allowed. These runs could have shown a slowdown of %.1f%% or more. Raise "
                    "--max-time to see less",
                    gate, 100 * result->resolution);
}

// A function's own cost in one run, in nanoseconds.
struct function_row {
    const struct change *source;
    double costs[SIDE_COUNT];
    struct interval change;
};

typedef VECTOR(struct function_row) function_row_vector;

static int compare_growth(const void *first, const void *second)
{
    const struct function_row *a = first, *b = second;
    int order = COMPARE(b->change.estimate, a->change.estimate);
    return order ? order : strcmp(a->source->name, b->source->name);
}

static int compare_size(const void *first, const void *second)
{
    const struct function_row *a = first, *b = second;
    int order = COMPARE(fabs(b->change.estimate), fabs(a->change.estimate));
    return order ? order : compare_growth(a, b);
}

// Programs get every function that has a cost of its own, and people only those that changed beyond the noise.
static function_row_vector list_functions(const struct trial_report *report)
{
    function_row_vector rows = {0};
    const struct changes *changes = report->changes;
    if (!changes)
        return rows;
    bool is_for_people = report->table.format == FORMAT_TABLE || report->table.format == FORMAT_MARKDOWN;
    const struct design *design = changes->noise.design;
    double whole = cost_per_run(design, changes->whole.amounts, BEFORE);
    for_each (change, &changes->rows) {
        const struct measure *self = &change->self;
        double before = cost_per_run(design, self->amounts, BEFORE), after = cost_per_run(design, self->amounts, AFTER);
        double growth = after - before, margin = self->margin * whole;
        if (is_for_people ? self->is_significant : before + after > 0)
            vector_push(&rows,
                        (struct function_row){change, {before, after}, {growth, growth - margin, growth + margin}});
    }
    vector_sort(&rows, is_for_people ? compare_size : compare_growth);
    return rows;
}

static void write_tsv(FILE *stream, const struct trial_report *report, const function_row_vector *rows)
{
    const char *within = names_of_breakdown(report->table.by).within;
    fprintf(stream, "name\tbefore\tafter\tchange\tlow\thigh\tsignificant%s%s\n", within ? "\t" : "",
            within ? within : "");
    for (size_t i = 0; i < limited_row_count(report->table, rows->count); i++) {
        const struct function_row *row = &rows->items[i];
        fprintf(stream, "%s\t%.0f\t%.0f\t%.0f\t%.0f\t%.0f\t%d%s%s\n", row->source->name, row->costs[BEFORE],
                row->costs[AFTER], row->change.estimate, row->change.low, row->change.high,
                row->source->self.is_significant, within ? "\t" : "", row->source->within);
    }
}

static void write_json_figure(struct json *json, const char *key, double value, int places)
{
    if (isfinite(value))
        json_fixed(json_key(json, key), value, places);
    else
        json_raw(json_key(json, key), "null");
}

static void write_json_change(struct json *json, const double costs[SIDE_COUNT], struct interval change,
                              bool in_percent)
{
    double factor = in_percent ? 100 : 1;
    int places = in_percent ? 4 : 0;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        write_json_figure(json, name_of_side(side), costs[side], 0);
    write_json_figure(json, "change", factor * change.estimate, places);
    write_json_figure(json, "low", factor * change.low, places);
    write_json_figure(json, "high", factor * change.high, places);
}

static void write_json(FILE *stream, const struct trial_report *report, const function_row_vector *rows)
{
    const struct trial_result *result = &report->result;
    struct breakdown_names columns = names_of_breakdown(report->table.by);
    struct json *json = JSON_FOR_REPORTS(stream);
    json_open(json, '{');
    json_string(json_key(json, "verdict"), verdict_names[result->verdict]);
    json_string(json_key(json, "judged"), metrics[result->judged].key);
    write_json_figure(json, "gate", 100 * result->gate, 4);
    write_json_figure(json, "resolution", 100 * result->resolution, 4);
    json_number(json_key(json, "pairs"), result->pair_count);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        json_string(json_key(json, name_of_side(side)), report->names[side]);
    json_string(json_key(json, "folder"), report->folder);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (!result->metrics[metric].is_measured)
            continue;
        json_open(json_key(json_new_line(json, 2), metrics[metric].key), '{');
        write_json_change(json, result->metrics[metric].means, result->metrics[metric].change, true);
        json_close(json, '}');
    }
    json_string(json_key(json_new_line(json, 2), "by"), columns.name);
    json_open(json_key(json, "rows"), '[');
    for (size_t i = 0; i < limited_row_count(report->table, rows->count); i++) {
        const struct function_row *row = &rows->items[i];
        json_open(json_new_line(json, 2), '{');
        json_string(json_key(json, "name"), row->source->name);
        write_json_change(json, row->costs, row->change, false);
        json_bool(json_key(json, "significant"), row->source->self.is_significant);
        if (columns.within)
            json_string(json_key(json, columns.within), row->source->within);
        json_close(json, '}');
    }
    end_json_table(json);
}

// A terminal and Markdown get the same lines, with these cells.
enum { CELL_BEFORE, CELL_AFTER, CELL_CHANGE, CELL_BOUNDS, CELL_COUNT };

struct line {
    struct short_text cells[CELL_COUNT];
    enum text_style style; // of the change
    const char *name;
    bool is_heading, is_code;
};

static void write_terminal_line(struct printer *printer, const struct line *line)
{
    static const size_t widths[CELL_COUNT] = {13, 13, 9, 22};
    if (line->is_heading)
        printer_end_line(printer, STYLE_PLAIN, "");
    enum text_style style = line->is_heading ? STYLE_BOLD : STYLE_PLAIN;
    for (size_t i = 0; i < CELL_COUNT; i++)
        printer_add_figure(printer, i == CELL_CHANGE && !line->is_heading ? line->style : style, line->cells[i].text,
                           widths[i]);
    printer_end_line(printer, style, line->name);
}

static void write_markdown_line(FILE *stream, const struct line *line)
{
    fputs(line->is_heading ? "\n| " : "| ", stream);
    if (line->is_code)
        write_markdown_code(stream, line->name);
    else
        fputs(line->name, stream);
    for (size_t i = 0; i < CELL_COUNT; i++) {
        const char *emphasis = i == CELL_CHANGE && line->style != STYLE_PLAIN ? "**" : "";
        fprintf(stream, " | %s%s%s", emphasis, line->cells[i].text, emphasis);
    }
    fputs(line->is_heading ? " |\n|---|--:|--:|--:|--:|\n" : " |\n", stream);
}

struct page {
    struct printer printer;
    bool is_markdown;
};

static void write_line(struct page *page, struct line line)
{
    if (page->is_markdown)
        write_markdown_line(page->printer.stream, &line);
    else
        write_terminal_line(&page->printer, &line);
}

static void write_heading(struct page *page, const char *name)
{
    write_line(page,
               (struct line){{{"before"}, {"after"}, {"change"}, {"99% interval"}}, .name = name, .is_heading = true});
}

static void write_change(struct page *page, struct line line, struct interval change,
                         struct short_text (*format)(double value))
{
    line.cells[CELL_CHANGE] = format(change.estimate);
    line.cells[CELL_BOUNDS] = as_bounds(change, format);
    line.style = change.low > 0 ? STYLE_RED : change.high < 0 ? STYLE_GREEN : STYLE_PLAIN;
    write_line(page, line);
}

static void write_paragraph(struct page *page, const char *text)
{
    printer_end_line(&page->printer, STYLE_PLAIN, "");
    printer_paragraph(&page->printer, "%s", text);
}

static void write_functions(struct page *page, const struct trial_report *report, const function_row_vector *rows)
{
    const char *noun = names_of_breakdown(report->table.by).name;
    size_t shown = limited_row_count(report->table, rows->count);
    AUTO_FREE char *heading = format_string("%s, own time", noun);
    if (shown)
        write_heading(page, heading);
    for (const struct function_row *row = rows->items; shown && row < rows->items + shown; row++)
        write_change(page,
                     (struct line){{as_time(row->costs[BEFORE]), as_time(row->costs[AFTER])},
                                   .name = row->source->name,
                                   .is_code = true},
                     row->change, as_signed_time);
    AUTO_FREE text_buffer remark = {0};
    if (!report->changes)
        text_format(&remark, "The runs left too few samples to compare any %s.", noun);
    else if (!rows->count)
        text_format(&remark, "No %s's own time changed beyond the noise.", noun);
    else if (shown < rows->count)
        text_format(&remark, "… and %s more. --limit 0 shows all.", with_commas(rows->count - shown).text);
    if (remark.count)
        write_paragraph(page, remark.items);
}

static void write_commands(struct page *page, const struct trial_report *report)
{
    FILE *stream = page->printer.stream;
    size_t count = report->result.pair_count;
    if (!page->is_markdown) {
        printer_paragraph(&page->printer, "%s pair%s of runs: %s before, %s after", with_commas(count).text,
                          plural(count), report->names[BEFORE], report->names[AFTER]);
        return;
    }
    fprintf(stream, "### perflame compare: %s\n\n%s pair%s of runs: ", verdict_names[report->result.verdict],
            with_commas(count).text, plural(count));
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        write_markdown_code(stream, report->names[side]);
        fputs(side == BEFORE ? " before, " : " after\n", stream);
    }
}

static void write_page(FILE *stream, const struct trial_report *report, const function_row_vector *rows)
{
    struct page page = {printer_open(stream), report->table.format == FORMAT_MARKDOWN};
    if (page.is_markdown)
        page.printer.width = SIZE_MAX;
    write_commands(&page, report);
    write_heading(&page, "each run");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_change *measured = &report->result.metrics[metric];
        struct line line = {
            {metrics[metric].format(measured->means[BEFORE]), metrics[metric].format(measured->means[AFTER])},
            .name = metrics[metric].name};
        if (measured->is_measured)
            write_change(&page, line, measured->change, as_signed_percentage);
    }
    write_functions(&page, report, rows);
    AUTO_FREE text_buffer verdict = {0};
    text_add(&verdict, "The verdict is ");
    add_verdict(&verdict, &report->result);
    text_add(&verdict, ".");
    write_paragraph(&page, verdict.items);
    printer_close(&page.printer);
}

void write_trial_report(FILE *stream, const struct trial_report *report)
{
    AUTO_FREE function_row_vector rows = list_functions(report);
    if (report->table.format == FORMAT_TSV)
        write_tsv(stream, report, &rows);
    else if (report->table.format == FORMAT_JSON)
        write_json(stream, report, &rows);
    else
        write_page(stream, report, &rows);
}
