// `perflame report` lists where the time went: as a table, a call tree, a schedule or in the terminal browser.
#include "cli/pipeline.h"
#include "cli/values.h"
#include "formats/import.h"
#include "render/terminal/browser.h"
#include "render/text/locks.h"
#include "render/text/schedule.h"
#include "render/text/tree.h"

enum { ROWS_FOR_PEOPLE = 40, LOCKS_FOR_PEOPLE = 10 };

static bool choose_tree(struct settings *settings, enum pane_kind shape, const char *function, struct error *error)
{
    bool is_first = settings->tree.shape == PANE_FUNCTIONS;
    settings->tree.shape = shape;
    settings->tree.function = function;
    return is_first || fail(error, "give only one of --tree, --callers and --callees");
}

static TAKE(take_tree)
{
    return choose_tree(settings, PANE_TREE, NULL, error);
}

static TAKE(take_callers)
{
    return choose_tree(settings, PANE_CALLERS, value, error);
}

static TAKE(take_callees)
{
    return choose_tree(settings, PANE_CALLEES, value, error);
}

static TAKE(take_breakdown)
{
    settings->tree.has_breakdown = true;
    return parse_choice(value, option->argument, &settings->report.by, error);
}

static void print_table(FILE *stream, const struct loaded *loaded)
{
    struct report_options options = loaded->settings->report;
    (options.by == BY_LOCK ? write_locks : write_report)(stream, loaded->profile, &loaded->quality, options);
}

static bool print_tree(const struct loaded *loaded, struct error *error)
{
    const struct profile *profile = loaded->profile;
    const struct settings *settings = loaded->settings;
    CLEANUP(summed_tree_free) struct summed_tree tree;
    struct output_file output;
    summed_tree_build(&tree, profile, settings->labels);
    AUTO_FREE bool *wanted =
        settings->tree.function ? find_functions(&tree, profile, settings->tree.function, error) : NULL;
    bool done = (wanted || !settings->tree.function) && open_text_output(&output, settings, error);
    if (done) {
        CLEANUP(tree_view_free) struct tree_view tree_view;
        tree_view_build(&tree_view, &tree, settings->tree.shape == PANE_CALLERS ? TO_CALLERS : TO_CALLEES, wanted,
                        false);
        bool takes_default = !settings->tree.least_share.is_given && settings->report.format == FORMAT_TABLE;
        write_tree(output.stream, profile, &loaded->quality, &tree_view, settings->report,
                   takes_default ? tree_default_least_percentage(&tree_view) : settings->tree.least_share.value);
        done = output_commit(&output, error);
    }
    return done;
}

static bool browse(const struct loaded *loaded, struct error *error)
{
    clear_progress();
    // Listings add their texts and frames to the profile.
    return browse_profile((struct profile *)loaded->profile, loaded->context, error);
}

static const char *find_schedule_conflict(const struct settings *settings)
{
    const struct filter *filter = &settings->filter;
    const struct load_options *load = &settings->load;
    if (filter->focus.count || filter->exclude.count || filter->hide.count || filter_hides_groups(filter))
        return "--focus, --exclude or --hide";
    if (load->event || load->weighting != WEIGHT_PERIOD || load->clock != CLOCK_ON_CPU || load->itrace)
        return "--event, --weight, --clock or --itrace";
    enum breakdown by = settings->report.by;
    if (load->waits != WAITS_ALONE)
        return "--wakers or --by lock";
    if (by == BY_MODULE || by == BY_LINE || by == BY_CALL_SITE || settings->labels.lines)
        return "a breakdown by module, line or call site";
    return settings->query.url ? "--db" : NULL;
}

static const char *why_no_schedule(const struct profile *profile, const struct sample_selection *selection)
{
    if (!profile->timeline.end)
        return "it has no context switches";
    return selects_everything(selection)
               ? "it has too few context switches to follow any thread"
               : "it has no context switches that --pid, --tid, --comm, --cpu and --time leave";
}

static bool load_schedules(struct profile *profile, const struct settings *settings, struct error *error)
{
    for_each (input, &settings->operands) {
        size_t before = profile->timeline.schedule.count;
        if (!import_profile(profile, *input, &settings->load, error))
            return false;
        if (profile->timeline.schedule.count <= before || !has_thread_schedule(profile))
            return fail(error,
                        "%s: %s. Record with `perflame record --sched`, `perf sched record` or "
                        "`perf record --switch-events`",
                        *input, why_no_schedule(profile, &settings->load.selection));
    }
    return true;
}

static int report_schedule(struct settings *settings)
{
    if (find_schedule_conflict(settings))
        return usage_error(&report_command,
                           "--sched reads the scheduler's events and no stacks, so it does not go with %s",
                           find_schedule_conflict(settings));
    if (!settings->operands.count)
        vector_push(&settings->operands, "perf.data");
    settings->load.timeline = settings->load.schedule_only = true;
    settings->load.progress = terminal_progress();
    struct profile profile;
    profile_init(&profile);
    struct error error;
    struct output_file output;
    bool done = check_output(settings, &error) && load_schedules(&profile, settings, &error);
    print_notes(&profile);
    if (done && (done = open_text_output(&output, settings, &error))) {
        write_schedule(output.stream, &profile, settings->report);
        done = output_commit(&output, &error);
    }
    profile_free(&profile);
    return done ? EXIT_DONE : print_error("%s", error.message);
}

static const char *find_conflict(const struct settings *settings)
{
    bool has_tree = settings->tree.shape != PANE_FUNCTIONS;
    if ((has_tree || settings->tree.browses) && (settings->report.by != BY_FUNCTION || settings->load.schedule_only))
        return "--tree, --callers, --callees and --tui show functions, so they do not go with --by or --sched. See "
               "--group and --lines";
    if (settings->report.order != SORT_SELF && (has_tree || settings->tree.browses || settings->load.schedule_only))
        return "--sort is for the flat table. Trees are always sorted by total, and in --tui the s key sorts";
    if (settings->report.by == BY_CALL_SITE && settings->load.waits == WAITS_WITH_WAKERS)
        return "with --wakers a stack has several call sites, so it does not go with --by call-site. See --tree";
    if (settings->tree.browses && (settings->output || settings->report.format != FORMAT_TABLE))
        return "--tui does not go with --tsv, --json or -o";
    return settings->tree.least_share.is_given && (!has_tree || settings->tree.browses)
               ? "--min-percent is for the text of --tree, --callers and --callees"
               : NULL;
}

// Programs that read TSV or JSON get the same columns whatever the clock.
static bool has_no_layout(const struct settings *settings)
{
    return settings->report.format == FORMAT_TABLE && settings->report.order == SORT_SELF &&
           !settings->tree.has_breakdown && settings->tree.shape == PANE_FUNCTIONS && !settings->load.schedule_only;
}

static bool defaults_to_call_sites(const struct settings *settings)
{
    return has_no_layout(settings) && settings->load.clock == CLOCK_OFF_CPU && !settings->labels.lines &&
           settings->load.waits != WAITS_WITH_WAKERS;
}

static int run(struct settings *settings)
{
    struct error error;
    if (settings->report.by == BY_LOCK) {
        settings->load.waits = WAITS_WITH_LOCKS;
        settings->load.clock = CLOCK_OFF_CPU;
    }
    if (find_conflict(settings))
        return usage_error(&report_command, "%s", find_conflict(settings));
    if (settings->tree.browses) {
        struct browser_options options = prepare_browser(settings);
        if (defaults_to_call_sites(settings))
            options.start = PANE_CALL_SITES;
        return screen_check(&error) ? run_pipeline(settings, (struct pipeline){.finish = browse, .context = &options})
                                    : print_error("%s", error.message);
    }
    if (has_no_layout(settings) && settings->load.waits == WAITS_WITH_WAKERS)
        settings->tree.shape = PANE_TREE;
    if (settings->tree.shape != PANE_FUNCTIONS)
        return run_pipeline(settings, (struct pipeline){.finish = print_tree});
    if (defaults_to_call_sites(settings))
        settings->report.by = BY_CALL_SITE;
    settle_table_options(settings, settings->report.by == BY_LOCK ? LOCKS_FOR_PEOPLE : ROWS_FOR_PEOPLE);
    if (settings->load.schedule_only)
        return report_schedule(settings);
    return run_pipeline(settings, (struct pipeline){.print = print_table});
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"by", 0, "function|module|line|thread|process|call-site|lock",
         "what a row is (default: function, but call-site in a table of --clock off-cpu)", .take = take_breakdown},
        {"sort", 0, "self|total", "the column that orders the rows (default: self)", SET(report.order)},
        {"tree", 0, NULL, "the call tree, from its roots", .take = take_tree},
        {"callers", 0, "FUNCTION", "the tree of FUNCTION's callers; a part of its name is enough",
         .take = take_callers},
        {"callees", 0, "FUNCTION", "the tree of what FUNCTION calls", .take = take_callees},
        {"min-percent", 0, "PERCENT",
         "leave out smaller branches (default: 0.5% of the tree, or 0 with --tsv and --json)", SET(tree.least_share)},
        {"tui", 0, NULL, "browse in the terminal; ? lists the keys", SET(tree.browses)},
        {"sched", 0, NULL, "list each thread's run time, waits and switches; --by process sums them",
         SET(load.schedule_only)},
        {"limit", 'n', "N", "rows to show; 0 for all (default: 40, or all in a tree and with --tsv and --json)",
         .take = take_limit},
        {"tsv", 0, NULL, "tab-separated: self, total, name, …", SET_TO(report.format, FORMAT_TSV)},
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
                "  perflame report --clock off-cpu\n"
                "  perflame report --by lock\n"
                "  perflame report --tui\n"
                "  perflame report --sched\n"
                "  perflame report -i daemon.data --symfs /mnt/image --tsv\n",
    .groups = {&own_options, READ_OPTIONS},
    .run = run,
};
