// `perflame labels` lists the labels of the profiles that ClickHouse has.
#include "base/json_writer.h"
#include "base/output_file.h"
#include "cli/fleet_options.h"
#include "fleet/inventory.h"
#include "fleet/schema.h"

#include <inttypes.h>

static void write_as_json(FILE *stream, const struct inventory *inventory)
{
    struct json json = {.stream = stream};
    json_open(&json, '[');
    for_each (label, &inventory->labels) {
        json_open(&json, '{');
        json_string(json_key(&json, "key"), label->key);
        json_string(json_key(&json, "value"), label->value);
        json_number(json_key(&json, "recordings"), label->recordings);
        json_number(json_key(&json, "samples"), label->samples);
        json_string(json_key(&json, "first"), time_as_text(label->first_time).text);
        json_string(json_key(&json, "last"), time_as_text(label->last_time).text);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_flush(&json);
    fputc('\n', stream);
}

// For people the label comes last, as it may be long, and reads as --where takes it.
static void write_as_text(FILE *stream, const struct inventory *inventory, bool is_tsv)
{
#define FOR_PEOPLE "%10s  %15s  %-20s  %-20s  %s\n"
    if (is_tsv)
        fputs("key\tvalue\trecordings\tsamples\tfirst\tlast\n", stream);
    else
        fprintf(stream, FOR_PEOPLE, "recordings", "samples", "first", "last", "label");
    AUTO_FREE text_buffer text = {0};
    for_each (label, &inventory->labels) {
        text_cut(&text, 0);
        text_add_printable(&text, label->key);
        text_add(&text, is_tsv ? "\t" : "=");
        text_add_printable(&text, label->value);
        struct short_text first = time_as_text(label->first_time), last = time_as_text(label->last_time);
        if (is_tsv)
            fprintf(stream, "%s\t%" PRIu64 "\t%" PRIu64 "\t%s\t%s\n", text.items, label->recordings, label->samples,
                    first.text, last.text);
        else
            fprintf(stream, FOR_PEOPLE, with_commas(label->recordings).text, with_commas(label->samples).text,
                    first.text, last.text, text.items);
    }
}

static int run(struct settings *settings)
{
    struct error error;
    if (!settings->query.url)
        return usage_error(&labels_command, "name the server with --db URL");
    if (!check_query(settings, &error))
        return usage_error(&labels_command, "%s", error.message);
    CLEANUP(inventory_free) struct inventory inventory = {0};
    struct output_file output;
    bool done = inventory_fetch(&inventory, &settings->query, &error) && output_open(&output, "-", &error);
    if (done) {
        if (settings->report.format == FORMAT_JSON)
            write_as_json(output.stream, &inventory);
        else
            write_as_text(output.stream, &inventory, settings->report.format == FORMAT_TSV);
        done = output_commit(&output, &error);
    }
    if (done && !inventory.labels.count)
        print_notice("no stored profile matches");
    return done ? EXIT_DONE : print_error("%s", error.message);
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"tsv", 0, NULL, "tab-separated: key, value, recordings, samples, first, last",
         SET_TO(report.format, FORMAT_TSV)},
        JSON_OPTION,
        QUIET_OPTION,
        {0},
    },
};

const struct command labels_command = {
    .name = "labels",
    .operands = "--db URL",
    .summary = "list the labels and times that ClickHouse has",
    .details = "Lists each label of the stored profiles, with how many have it and the time that they span, in UTC.",
    .examples = "  perflame labels --db http://localhost:8123\n"
                "  perflame labels --db http://localhost:8123 --where service=api --since 1d --json\n",
    .groups = {&own_options, &query_options, &access_options},
    .run = run,
};
