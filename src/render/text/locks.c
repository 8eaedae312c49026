#include "render/text/locks.h"

#include "analysis/locks.h"

enum { SHARE_WIDTH = 6, COUNT_WIDTH = 9, WEIGHT_WIDTH = 9, STACKS_FOR_PEOPLE = 3 };

static const char *const role_names[LOCK_ROLE_COUNT] = {"waiters", "releasers"};

// Splits a party's frames, from the root. The names point into the result, which is to be freed.
static char *split_frames(const struct lock_party *party, string_vector *names)
{
    char *copy = copy_string(party->frames);
    for (char *rest = copy; *rest;)
        vector_push(names, strsep(&rest, "\n"));
    return copy;
}

static void write_tsv_row(FILE *stream, const struct profile *profile, const struct lock_row *row)
{
    begin_tsv_row(stream, profile, row->name, (struct cost){row->waits, row->waits});
    fprintf(stream, "\t%s", row->process);
    for (enum lock_role role = 0; role < LOCK_ROLE_COUNT; role++) {
        fputc('\t', stream);
        for (const char *next = row->parties[role].items[0].frames; next[1]; next++)
            fputc(*next == '\n' ? ';' : *next == ';' ? ':' : *next, stream);
    }
    fputc('\n', stream);
}

static void write_json_party(struct json *json, const struct lock_party *party)
{
    AUTO_FREE string_vector names = {0};
    AUTO_FREE char *text = split_frames(party, &names);
    json_open(json_new_line(json, 4), '{');
    json_number(json_key(json, "weight"), party->waits.weight);
    json_number(json_key(json, "waits"), party->waits.count);
    json_string(json_key(json, "thread"), text);
    json_open(json_key(json, "stack"), '[');
    for (size_t i = 1; i < names.count; i++)
        json_string(json, names.items[i]);
    json_close(json, ']');
    json_close(json, '}');
}

static void write_json_row(struct json *json, const struct profile *profile, const struct lock_row *row)
{
    begin_json_row(json, profile, row->name, (struct cost){row->waits, row->waits});
    json_string(json_key(json, "process"), row->process);
    for (enum lock_role role = 0; role < LOCK_ROLE_COUNT; role++) {
        json_open(json_key(json, role_names[role]), '[');
        for_each (party, &row->parties[role])
            write_json_party(json, party);
        json_close(json, ']');
    }
    json_close(json, '}');
}

static void add_figures(struct printer *printer, enum text_style style, struct amount waits, uint64_t whole)
{
    printer_add_figure(printer, style, as_percentage(waits.weight, whole).text, SHARE_WIDTH);
    printer_add_figure(printer, style, with_commas(waits.count).text, COUNT_WIDTH);
    printer_add_figure(printer, style, as_duration(waits.weight).text, WEIGHT_WIDTH);
}

// The stack goes from its leaf, so that a narrow terminal loses only outer frames.
static void write_party(struct printer *printer, const struct lock_party *party, enum lock_role role, uint64_t whole)
{
    AUTO_FREE string_vector names = {0};
    AUTO_FREE char *thread = split_frames(party, &names);
    add_figures(printer, STYLE_PLAIN, party->waits, whole);
    printer_add(printer, STYLE_FAINT, role == ROLE_WAITER ? "  waiter    " : "  releaser  ");
    printer_add(printer, STYLE_PLAIN, thread);
    AUTO_FREE text_buffer name = {0};
    for (size_t i = names.count; i-- > 1;) {
        bool is_leaf = i + 1 == names.count;
        printer_add(printer, STYLE_FAINT, is_leaf ? ": " : " ← ");
        size_t used = printer->used + count_columns(" ← …"), room = printer->width - MIN(printer->width, used);
        text_cut(&name, 0);
        add_fitted(&name, names.items[i], printer->width / 3);
        bool fits = is_leaf || count_columns(name.items) <= room;
        printer_add(printer, STYLE_PLAIN, fits ? name.items : "…");
        if (!fits)
            break;
    }
    printer_end_line(printer, STYLE_PLAIN, "");
}

static void write_lock(struct printer *printer, const struct lock_row *row, uint64_t whole)
{
    AUTO_FREE char *heading = format_string("%s in %s", row->name, row->process);
    add_figures(printer, STYLE_BOLD, row->waits, whole);
    printer_end_line(printer, STYLE_BOLD, heading);
    for (enum lock_role role = 0; role < LOCK_ROLE_COUNT; role++) {
        size_t count = row->parties[role].count, shown = count > STACKS_FOR_PEOPLE + 1 ? STACKS_FOR_PEOPLE : count;
        for (size_t i = 0; i < shown; i++)
            write_party(printer, &row->parties[role].items[i], role, whole);
        struct lock_party rest = {0};
        for (size_t i = shown; i < count; i++)
            amount_add(&rest.waits, row->parties[role].items[i].waits);
        AUTO_FREE char *label = format_string("%zu more stacks, which --json lists\n", count - shown);
        rest.frames = label;
        if (shown < count)
            write_party(printer, &rest, role, whole);
    }
    printer_end_line(printer, STYLE_PLAIN, "");
}

static void write_table(FILE *stream, const struct profile *profile, const struct quality *quality,
                        const struct locks *locks, size_t count)
{
    CLEANUP(printer_close) struct printer printer = printer_open(stream);
    write_summary(&printer, profile, quality);
    printer_add_figure(&printer, STYLE_BOLD, "share", SHARE_WIDTH);
    printer_add_figure(&printer, STYLE_BOLD, "waits", COUNT_WIDTH);
    printer_add_figure(&printer, STYLE_BOLD, "time", WEIGHT_WIDTH);
    printer_end_line(&printer, STYLE_BOLD, "lock");
    for (size_t i = 0; i < count; i++)
        write_lock(&printer, &locks->rows.items[i], quality->all.weight);
    if (count < locks->rows.count)
        printer_paragraph(&printer, "… and %s more. --limit 0 shows all.", with_commas(locks->rows.count - count).text);
}

void write_locks(FILE *stream, const struct profile *profile, const struct quality *quality,
                 struct report_options options)
{
    CLEANUP(locks_free) struct locks locks;
    locks_build(&locks, profile, options.format == FORMAT_TABLE);
    size_t count = limited_row_count(options, locks.rows.count);
    if (options.format == FORMAT_TSV) {
        fputs(TSV_HEADER "\tprocess\twaiter\treleaser\n", stream);
        for (size_t i = 0; i < count; i++)
            write_tsv_row(stream, profile, &locks.rows.items[i]);
    } else if (options.format == FORMAT_JSON) {
        struct json *json = JSON_FOR_REPORTS(stream);
        begin_json_table(json, profile, quality, "lock");
        for (size_t i = 0; i < count; i++)
            write_json_row(json, profile, &locks.rows.items[i]);
        end_json_table(json);
    } else {
        write_table(stream, profile, quality, &locks, count);
    }
}
