#include "cli/pipeline.h"
#include "cli/read_options.h"
#include "cli/schedule.h"
#include "cli/values.h"

#define BREAKDOWNS "function|module|line|thread|process"

enum { ROWS_FOR_PEOPLE = 40 };

static TAKE(take_by)
{
    return parse_choice(value, BREAKDOWNS, &settings->report.by, error);
}

static TAKE(take_tsv)
{
    settings->report.format = FORMAT_TSV;
    return true;
}

static TAKE(take_sched)
{
    settings->load.schedule_only = true;
    return true;
}

static TAKE(take_limit)
{
    uint64_t limit;
    settings->has_limit = parse_number(value, 0, UINT32_MAX, &limit, error);
    settings->report.limit = limit;
    return settings->has_limit;
}

static void write_table(FILE *stream, const struct profile *profile, const struct quality *quality,
                        const struct settings *settings)
{
    write_report(stream, profile, quality, settings->report);
}

static int run(struct settings *settings)
{
    if (!settings->has_limit && settings->report.format == FORMAT_TABLE)
        settings->report.limit = ROWS_FOR_PEOPLE;
    if (settings->load.schedule_only)
        return report_schedule(settings);
    if (settings->labels.lines && settings->report.by == BY_FUNCTION)
        settings->report.by = BY_LINE;
    settings->load.lines = settings->report.by == BY_LINE;
    return run_pipeline(settings, (struct pipeline){.default_output = "-", .write = write_table});
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"by", 0, BREAKDOWNS, "what a row is (default: function)", take_by},
        {"sched", 0, NULL, "for each thread or --by process: run time, wait time, longest wait, switches", take_sched},
        {"limit", 'n', "N", "rows to show; 0 for all (default: 40, or all with --tsv and --json)", take_limit},
        {"tsv", 0, NULL, "tab-separated: self, total, name, …", take_tsv},
        JSON_OPTION,
        OUTPUT_OPTION,
        {0},
    },
};

const struct command report_command = {
    .name = "report",
    .operands = "[INPUT…]",
    .summary = "list where the time went",
    .details =
        "Lists the weight in each function itself (self) and together with all that it calls (total).\n" INPUT_HELP,
    .examples = "  perflame report\n"
                "  perflame report --by line --focus '^parse'\n"
                "  perflame report --sched\n"
                "  perflame report -i daemon.data --symfs /mnt/image --tsv\n",
    .groups = {&own_options, READ_OPTIONS},
    .run = run,
};
