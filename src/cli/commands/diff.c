// `perflame diff` compares two profiles, as a table, a picture or a verdict for CI.
#include "render/diff.h"
#include "analysis/lost_names.h"
#include "cli/faults.h"
#include "cli/pipeline.h"

enum { ROWS_FOR_PEOPLE = 15 };

// The least part of a profile, in percent, whose lost names forbid a verdict. --fail-above chooses between the two.
#define USUAL_LOSS_LIMIT 5.0
#define STRICTEST_LOSS_LIMIT 1.0

struct sides {
    struct profile profiles[SIDE_COUNT];
    struct comparison_input inputs[SIDE_COUNT];
    text_buffer names[SIDE_COUNT], summaries[SIDE_COUNT];
};

// Each side gets settings of its own, with one operand or with its labels.
static bool load_side(struct sides *sides, const struct settings *settings, enum side side, struct error *error)
{
    struct settings own = *settings;
    own.operands.count = MIN(settings->operands.count, 1);
    if (own.operands.count) {
        own.operands.items += side;
        text_add_printable(&sides->names[side], *own.operands.items);
    }
    own.query.where = (string_vector){0};
    for_each (label, &settings->query.where)
        vector_push(&own.query.where, *label);
    for_each (label, &settings->diff.labels[side]) {
        vector_push(&own.query.where, *label);
        text_add(&sides->names[side], sides->names[side].count ? " " : "");
        text_add_printable(&sides->names[side], *label);
    }
    struct profile *profile = &sides->profiles[side];
    bool loaded = load_profile(profile, &own, error);
    vector_free(&own.query.where);
    if (!loaded)
        return false;
    struct quality quality = profile_quality(profile);
    add_profile_summary(&sides->summaries[side], profile, &quality);
    warn_of_quality(profile, &quality);
    sides->inputs[side] = (struct comparison_input){profile, NONE};
    return true;
}

// The reader of folded stacks makes an event of each column.
static bool load_columns(struct sides *sides, struct settings *settings, struct error *error)
{
    static const char *const events[] = {"before", "after"};
    struct profile *profile = &sides->profiles[BEFORE];
    settings->load.event = "all";
    if (!load_side(sides, settings, BEFORE, error))
        return false;
    text_add(&sides->names[AFTER], sides->names[BEFORE].items);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        struct event_key key = {.name = profile_string(profile, events[side])};
        sides->inputs[side] = (struct comparison_input){profile, table_find(&profile->events, &key)};
        if (sides->inputs[side].event == NONE)
            return fail(
                error,
                "%s: it is one profile, and not folded stacks with two weights a line. Name both BEFORE and AFTER",
                settings->operands.items[0]);
        text_cut(&sides->summaries[side], 0);
        text_format(&sides->summaries[side], "its %s column", side == BEFORE ? "first" : "second");
    }
    return true;
}

static const char *first_event(const struct profile *profile)
{
    for_each (event, &profile->events)
        if (event->shown)
            return profile_text(profile, event->key.name);
    return "";
}

static bool load_both(struct sides *sides, const struct settings *settings, struct error *error)
{
    struct profile *before = &sides->profiles[BEFORE], *after = &sides->profiles[AFTER];
    if (!load_side(sides, settings, BEFORE, error) || !load_side(sides, settings, AFTER, error))
        return false;
    profile_raise_decimals(before, after->unit.decimals);
    profile_raise_decimals(after, before->unit.decimals);
    const char *units[] = {profile_text(before, before->unit.name), profile_text(after, after->unit.name)};
    if (equal_strings(units[BEFORE], units[AFTER]))
        return true;
    if (settings->diff.absolute)
        return fail(
            error,
            "%s counts %s and %s counts %s, so --absolute cannot compare them. Leave it out, or use --weight samples",
            sides->names[BEFORE].items, units[BEFORE], sides->names[AFTER].items, units[AFTER]);
    if (!equal_strings(first_event(before), first_event(after)))
        print_notice("comparing the shares of %s with those of %s", first_event(before), first_event(after));
    return true;
}

// With --fail-above, 1 means a regression and nothing else.
static int trouble_status(const struct settings *settings)
{
    return settings->diff.threshold.is_given ? EXIT_USAGE : EXIT_FAILED;
}

static bool is_drawn(const struct settings *settings)
{
    return settings->output && settings->report.format == FORMAT_TABLE;
}

// Two profiles that both lack a file can still be shown side by side, but must not pass a CI job.
static bool check_names(const struct sides *sides, const struct settings *settings, struct error *error)
{
    if (settings->report.by == BY_MODULE && !is_drawn(settings))
        return true;
    struct percentage_option threshold = settings->diff.threshold;
    double limit =
        threshold.is_given ? MIN(MAX(threshold.value, STRICTEST_LOSS_LIMIT), USUAL_LOSS_LIMIT) : USUAL_LOSS_LIMIT;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        const struct profile *profile = &sides->profiles[side];
        struct lost_names lost =
            lost_names_find(profile, &sides->profiles[side == BEFORE ? AFTER : BEFORE], limit / 100);
        if (lost.module && (!lost.is_lost_in_both || threshold.is_given))
            return fail(error,
                        "no verdict: %s has no names for %s, which is on %s of its samples. Supply the build that was "
                        "recorded with --symfs or --debug-dir, record again, or compare with --by module",
                        sides->names[side].items, profile_text(profile, lost.module->key.path),
                        as_percentage(lost.samples, lost.all_samples).text);
    }
    return true;
}

static bool write_diff(const struct sides *sides, const struct comparison *comparison, const struct changes *changes,
                       const struct settings *settings, struct error *error)
{
    struct diff_options options = {
        .table = settings->report, .labels = settings->labels, .absolute = settings->diff.absolute};
    // Process and thread ids differ from run to run, so only names can be compared.
    options.labels.grouping = options.labels.grouping == GROUP_NONE ? GROUP_NONE : GROUP_COMM;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        options.names[side] = sides->names[side].items;
        options.summaries[side] = sides->summaries[side].items;
        if (!comparison->all.sides[side].weight)
            return fail(error, "%s: it has no weight %s, so there is nothing to compare", options.names[side],
                        side == BEFORE ? "before" : "after");
        if (comparison->guessed_periods[side])
            print_notice("%s: its weights look like periods, so the noise is judged with %s as one sample",
                         options.names[side], with_commas(comparison->guessed_periods[side]).text);
    }
    struct output_file output;
    if (!open_text_output(&output, settings, error))
        return false;
    if (is_drawn(settings))
        write_diff_svg(output.stream, comparison, &options, settings->title);
    else
        write_diff_table(output.stream, comparison, changes, &options);
    return output_commit(&output, error);
}

static bool check_threshold(const struct changes *changes, struct percentage_option threshold, struct error *error)
{
    for_each (row, &changes->rows) {
        const struct measure *measures[] = {&row->self, &row->total};
        for (size_t i = 0; i < COUNT_OF(measures) && threshold.is_given; i++)
            if (measures[i]->is_significant && 100 * measures[i]->change > threshold.value)
                return fail(error, "regression: %s grew by %.2f%% of the whole (%s), and --fail-above allows %g%%",
                            row->name, 100 * measures[i]->change, i ? "with what it calls" : "itself", threshold.value);
    }
    return true;
}

static int compare_sides(struct settings *settings)
{
    struct sides sides = {0};
    struct error error;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        profile_init(&sides.profiles[side]);
    bool done =
        check_output(settings, &error) &&
        (settings->operands.count == 1 ? load_columns(&sides, settings, &error)
                                       : load_both(&sides, settings, &error) && check_names(&sides, settings, &error));
    bool has_regression = false;
    if (done) {
        CLEANUP(comparison_free) struct comparison comparison;
        CLEANUP(changes_free) struct changes changes;
        comparison_build(&comparison, sides.inputs);
        changes_build(&changes, &comparison, settings->report.by, settings->diff.absolute);
        done = write_diff(&sides, &comparison, &changes, settings, &error);
        has_regression = done && !check_threshold(&changes, settings->diff.threshold, &error);
    }
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        profile_free(&sides.profiles[side]);
        vector_free(&sides.names[side]);
        vector_free(&sides.summaries[side]);
    }
    if (done && !has_regression)
        return EXIT_DONE;
    print_error("%s", error.message);
    return has_regression ? EXIT_FAILED : trouble_status(settings);
}

static bool check_usage(const struct settings *settings, struct error *error)
{
    const string_vector *operands = &settings->operands;
    bool has_labels[] = {settings->diff.labels[BEFORE].count, settings->diff.labels[AFTER].count};
    if (!check_query(settings, error))
        return false;
    if (settings->output && ends_with(settings->output, ".html"))
        return fail(error, "%s: diff draws SVG, so end the name in .svg", settings->output);
    if (settings->query.url)
        return (has_labels[BEFORE] && has_labels[AFTER]) ||
               fail(error, "--db needs --before KEY=VALUE and --after KEY=VALUE");
    if (has_labels[BEFORE] || has_labels[AFTER])
        return fail(error, "--before and --after choose among stored profiles, so they need --db URL");
    if (operands->count == 2 && equal_strings(operands->items[0], "-") && equal_strings(operands->items[1], "-"))
        return fail(error, "only one input can be standard input");
    return operands->count == 1 || operands->count == 2 || fail(error, "name two inputs: BEFORE and AFTER");
}

static int run(struct settings *settings)
{
    struct error error;
    faults_set_status(trouble_status(settings));
    settle_table_options(settings, ROWS_FOR_PEOPLE);
    return check_usage(settings, &error) ? compare_sides(settings) : usage_error(&diff_command, "%s", error.message);
}

static const struct option_group own_options = {
    "Comparing",
    (const struct option_spec[]){
        {"absolute", 0, NULL, "compare weights instead of shares", SET(diff.absolute)},
        {"fail-above", 0, "PERCENT", "exit with 1 if a row grew beyond noise by over PERCENT of the whole; 2 on errors",
         SET(diff.threshold)},
        {"by", 0, "function|module|line", "what a row is (default: function)", SET(report.by)},
        {"limit", 'n', "N", "rows of growth and of shrinkage; 0 for all (default: 15, or all with --tsv and --json)",
         .take = take_limit},
        {"tsv", 0, NULL, "tab-separated: name, self_before, self_after, …", SET_TO(report.format, FORMAT_TSV)},
        JSON_OPTION,
        {"output", 'o', "FILE", "draw an SVG flame graph there; with --tsv or --json, write the table there",
         SET_NAME(output)},
        {"title", 0, "TEXT", "the picture's heading", SET(title)},
        {"before", 0, "KEY=VALUE", "with --db: the label that selects the BEFORE profiles",
         SET_LABEL(diff.labels[BEFORE])},
        {"after", 0, "KEY=VALUE", "with --db: the label that selects the AFTER profiles",
         SET_LABEL(diff.labels[AFTER])},
        {0},
    },
};

const struct command diff_command = {
    .name = "diff",
    .operands = "BEFORE AFTER",
    .summary = "tell what changed between two profiles",
    .details = "Lists what grew and what shrank, and marks the changes that exceed the noise of sampling.\n"
               "The inputs may be of any format. One file of folded stacks with two weights a line stands for both.",
    .examples = "  perflame diff old.data new.data\n"
                "  perflame diff old.data new.data -o change.svg\n"
                "  perflame diff main.folded branch.data --fail-above 2\n"
                "  perflame diff --db http://localhost:8123 --before version=1.4 --after version=1.5\n",
    .groups = {&own_options, READ_OPTIONS},
    .run = run,
};
