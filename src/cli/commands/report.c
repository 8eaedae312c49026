#include "cli/commands/report.h"

#include "base/output_file.h"
#include "cli/pipeline.h"
#include "cli/read_options.h"
#include "cli/schedule.h"
#include "cli/values.h"
#include "render/terminal/browser.h"
#include "render/text/tree.h"

#include <math.h>

#define BREAKDOWNS "function|module|line|thread|process"

enum { ROWS_FOR_PEOPLE = 40 };

static struct {
    enum pane_kind shape;
    const char *function;
    bool browses, has_least_percentage;
    double least_percentage;
} chosen;

static TAKE(take_by)
{
    return parse_choice(value, BREAKDOWNS, &settings->report.by, error);
}

TAKE(take_tsv)
{
    settings->report.format = FORMAT_TSV;
    return true;
}

static TAKE(take_sched)
{
    settings->load.schedule_only = true;
    return true;
}

TAKE(take_limit)
{
    uint64_t limit;
    settings->has_limit = parse_number(value, 0, UINT32_MAX, &limit, error);
    settings->report.limit = limit;
    return settings->has_limit;
}

bool parse_percentage(const char *text, double *percentage, struct error *error)
{
    char *end;
    *percentage = strtod(text, &end);
    return (end > text && !end[*end == '%'] && *percentage >= 0 && isfinite(*percentage)) ||
           fail(error, "'%s' is not a percentage such as 2.5", text);
}

static bool choose_tree(enum pane_kind shape, const char *function, struct error *error)
{
    bool is_first = chosen.shape == PANE_FUNCTIONS;
    chosen.shape = shape;
    chosen.function = function;
    return is_first || fail(error, "give only one of --tree, --callers and --callees");
}

static TAKE(take_tree)
{
    return choose_tree(PANE_TREE, NULL, error);
}

static TAKE(take_callers)
{
    return choose_tree(PANE_CALLERS, value, error);
}

static TAKE(take_callees)
{
    return choose_tree(PANE_CALLEES, value, error);
}

static TAKE(take_least_percentage)
{
    return chosen.has_least_percentage = parse_percentage(value, &chosen.least_percentage, error);
}

static TAKE(take_tui)
{
    return chosen.browses = true;
}

void settle_table_options(struct settings *settings, size_t rows_for_people)
{
    if (!settings->has_limit && settings->report.format == FORMAT_TABLE)
        settings->report.limit = rows_for_people;
    if (settings->labels.lines && settings->report.by == BY_FUNCTION)
        settings->report.by = BY_LINE;
    settings->load.lines = settings->report.by == BY_LINE;
}

static void write_table(FILE *stream, const struct profile *profile, const struct quality *quality,
                        const struct settings *settings)
{
    write_report(stream, profile, quality, settings->report);
}

static bool deliver_tree(const struct profile *profile, const struct quality *quality, const struct settings *settings,
                         struct error *error)
{
    struct summed_tree tree;
    struct output_file output;
    summed_tree_build(&tree, profile, settings->labels);
    bool *wanted = chosen.function ? find_functions(&tree, profile, chosen.function, error) : NULL;
    bool done = (wanted || !chosen.function) && output_open(&output, settings->output, error);
    if (done) {
        struct outline outline;
        outline_build(&outline, &tree, chosen.shape == PANE_CALLERS ? TO_CALLERS : TO_CALLEES, wanted, false);
        clear_progress();
        bool takes_default = !chosen.has_least_percentage && settings->report.format == FORMAT_TABLE;
        write_tree(output.stream, profile, quality, &outline, settings->report,
                   takes_default ? least_for_people(&outline) : chosen.least_percentage);
        outline_free(&outline);
        done = output_commit(&output, error);
    }
    free(wanted);
    summed_tree_free(&tree);
    return done;
}

static bool browse(const struct profile *profile, const struct quality *quality, const struct settings *settings,
                   struct error *error)
{
    (void)quality;
    clear_progress();
    struct browser_options options = {settings->labels, chosen.shape, chosen.function, settings->load.search.symfs};
    return browse_profile(profile, &options, error);
}

static const char *find_conflict(const struct settings *settings)
{
    bool has_tree = chosen.shape != PANE_FUNCTIONS;
    if ((has_tree || chosen.browses) && (settings->report.by != BY_FUNCTION || settings->load.schedule_only))
        return "--tree, --callers, --callees and --tui show functions, so they do not go with --by or --sched. See "
               "--group and --lines";
    if (chosen.browses && (settings->output || settings->report.format != FORMAT_TABLE))
        return "--tui does not go with --tsv, --json or -o";
    return chosen.has_least_percentage && (!has_tree || chosen.browses)
               ? "--min-percent is for the text of --tree, --callers and --callees"
               : NULL;
}

static int run(struct settings *settings)
{
    struct error error;
    if (find_conflict(settings))
        return usage_error(&report_command, "%s", find_conflict(settings));
    if (chosen.browses) {
        settings->load.lines = true;
        return screen_check(&error) ? run_pipeline(settings, (struct pipeline){.deliver = browse})
                                    : print_error("%s", error.message);
    }
    if (chosen.shape != PANE_FUNCTIONS)
        return run_pipeline(settings, (struct pipeline){.default_output = "-", .deliver = deliver_tree});
    settle_table_options(settings, ROWS_FOR_PEOPLE);
    if (settings->load.schedule_only)
        return report_schedule(settings);
    return run_pipeline(settings, (struct pipeline){.default_output = "-", .write = write_table});
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"by", 0, BREAKDOWNS, "what a row is (default: function)", take_by},
        {"tree", 0, NULL, "the call tree, from its roots", take_tree},
        {"callers", 0, "FUNCTION", "the paths that lead to it; give its name, or a part", take_callers},
        {"callees", 0, "FUNCTION", "the tree of what it calls", take_callees},
        {"min-percent", 0, "PERCENT",
         "leave out smaller branches (default: 0.5% of the tree, or 0 with --tsv and --json)", take_least_percentage},
        {"tui", 0, NULL, "browse in the terminal; ? lists the keys", take_tui},
        {"sched", 0, NULL, "for each thread or --by process: run time, wait time, longest wait, switches", take_sched},
        {"limit", 'n', "N", "rows to show; 0 for all (default: 40, or all in a tree and with --tsv and --json)",
         take_limit},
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
                "  perflame report --callers malloc\n"
                "  perflame report --tui\n"
                "  perflame report --sched\n"
                "  perflame report -i daemon.data --symfs /mnt/image --tsv\n",
    .groups = {&own_options, READ_OPTIONS},
    .run = run,
};
