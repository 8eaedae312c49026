// `perflame diff` compares two profiles, as a table, a picture or a verdict for CI.
#include "render/diff.h"
#include "analysis/gate.h"
#include "analysis/lost_names.h"
#include "cli/faults.h"
#include "cli/pipeline.h"
#include "cli/sides.h"

#include <math.h>

enum { ROWS_FOR_PEOPLE = 15 };

// The least part of a profile, in percent, whose lost names forbid a verdict. --fail-above chooses between the two.
#define USUAL_LOSS_LIMIT 5.0
#define STRICTEST_LOSS_LIMIT 1.0

static const char *first_event(const struct profile *profile)
{
    for_each (event, &profile->events)
        if (event->shown)
            return profile_text(profile, event->key.name);
    return "";
}

// Whole runs did the same work, so their costs mean something. Windows of a running process have only shares.
static bool settle_measure(const struct sides *sides, struct settings *settings, struct error *error)
{
    settings->diff.absolute |= !settings->diff.shares && (sides->are_calls || sides_are_whole_runs(sides));
    const struct side_source *first = source_of(sides->inputs[BEFORE].items), *odd = sides_find_other_unit(sides);
    if (!odd)
        return true;
    const char *first_unit = profile_text(&first->profile, first->profile.unit.name);
    const char *odd_unit = profile_text(&odd->profile, odd->profile.unit.name);
    if (settings->diff.absolute)
        return fail(
            error,
            "%s counts %s and %s counts %s, so --absolute cannot compare them. Leave it out, or use --weight samples",
            first->name, first_unit, odd->name, odd_unit);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        for_each (input, &sides->inputs[side])
            if (!have_one_unit(input->profile, sides->inputs[side].items->profile))
                return fail(error, "%s and %s are on one side, but count different things. Use --weight samples",
                            source_of(sides->inputs[side].items)->name, source_of(input)->name);
    if (!equal_strings(first_event(&first->profile), first_event(&odd->profile)))
        print_notice("comparing the shares of %s with those of %s", first_event(&first->profile),
                     first_event(&odd->profile));
    return true;
}

// Part of a run has other costs and other shares than all of it, which must not pass for a regression or hide one.
static bool check_completeness(const struct sides *sides, const struct settings *settings, struct error *error)
{
    const struct side_source *incomplete = NULL;
    bool has_whole_run = false;
    for (const struct side_source *source = sides->sources; source; source = source->next) {
        incomplete = source->profile.is_incomplete || source->profile.has_crashed ? source : incomplete;
        has_whole_run |= source->profile.whole_runs > 0;
    }
    if (!incomplete || !has_whole_run || !settings->diff.threshold.is_given || settings->diff.shares)
        return true;
    return fail(error, "no verdict: %s is %s, and is compared with a whole run. Record again, or give --shares",
                incomplete->name,
                incomplete->profile.has_crashed ? "of a run that crashed or was killed" : "incomplete");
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
        const struct profile *other = sides->inputs[other_side(side)].items->profile;
        for_each (input, &sides->inputs[side]) {
            struct lost_names lost = lost_names_find(input->profile, other, limit / 100);
            if (lost.module && (!lost.is_lost_in_both || threshold.is_given))
                return fail(error,
                            "no verdict: %s has no names for %s, which is on %s of its samples. Supply the build that "
                            "was recorded with --symfs or --debug-dir, record again, or compare with --by module",
                            source_of(input)->name, profile_text(input->profile, lost.module->key.path),
                            as_percentage(lost.samples, lost.all_samples).text);
        }
    }
    return true;
}

static bool write_diff(const struct sides *sides, const struct comparison *comparison, const struct changes *changes,
                       const struct settings *settings, struct error *error)
{
    struct diff_options options = {.table = settings->report,
                                   .labels = settings->labels,
                                   .absolute = settings->diff.absolute,
                                   .are_calls = sides->are_calls};
    // Process and thread ids differ from run to run, so only names can be compared.
    options.labels.grouping = options.labels.grouping == GROUP_NONE ? GROUP_NONE : GROUP_COMM;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        options.names[side] = sides->names[side].items;
        options.summaries[side] = sides->summaries[side].items;
        bool may_be_empty = sides->inputs[side].items->profile->may_be_empty;
        if (!comparison->all.sides[side].weight && !may_be_empty)
            return fail(error, "%s: it has no weight %s, so there is nothing to compare", options.names[side],
                        side == BEFORE ? "before" : "after");
        // A change is a part of what there was before.
        if (side == BEFORE && !comparison->all.sides[BEFORE].weight && comparison->all.sides[AFTER].weight)
            return fail(error, "all of %s is new, so no change has a percentage. `perflame report` lists it",
                        sides->names[AFTER].items);
        if (comparison->guessed_periods[side])
            print_notice("%s: its weights look like periods, so the noise is judged with %s as one sample",
                         options.names[side], with_commas(comparison->guessed_periods[side]).text);
    }
    struct output_file output;
    if (!open_text_output(&output, settings, error))
        return false;
    if (is_drawn(settings) && is_html_name(settings->output))
        write_diff_viewer(output.stream, comparison, &options, settings->title);
    else if (is_drawn(settings))
        write_diff_svg(output.stream, comparison, &options, settings->title);
    else
        write_diff_table(output.stream, comparison, changes, &options);
    if (!output_commit(&output, error))
        return false;
    if (is_drawn(settings) && !equal_strings(settings->output, "-") && isatty(STDERR_FILENO))
        print_notice("wrote %s", settings->output);
    return true;
}

// Prints the verdict of --fail-above unless it is a plain pass, and returns the exit status.
static int judge(const struct changes *changes, double allowed)
{
    struct gate_result result = gate_judge(changes, allowed / 100);
    const struct change *row = result.row;
    const char *name = row ? row->name : "everything together";
    const char *part = !row ? "" : result.measure == &row->self ? " (itself)" : " (with what it calls)";
    const char *caveat = design_has_repeats(changes->noise.design)
                             ? ""
                             : ". One recording a side cannot show how runs vary, which `perflame compare` measures";
    double change = 100 * result.measure->change, margin = 100 * result.measure->margin;
    if (result.verdict == VERDICT_SLOWER)
        return print_error("regression: %s grew by %.2f%% of the whole%s, and --fail-above allows %g%%%s", name, change,
                           part, allowed, caveat);
    if (result.verdict == VERDICT_UNDECIDED && isinf(margin))
        print_warning("passing, but undecided: there are too few runs to bound the change of %s", name);
    else if (result.verdict == VERDICT_UNDECIDED)
        print_warning("passing, but undecided: the noise could hide that %s grew by up to %.1f%% of the whole%s, and "
                      "--fail-above allows %g%%%s",
                      name, change + margin, part, allowed, caveat);
    return EXIT_DONE;
}

static bool check_totals(const struct sides *sides, struct error *error)
{
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        struct amount total = {0};
        for_each (input, &sides->inputs[side])
            amount_add(&total, profile_total(input->profile));
        if (!amount_fits(total))
            return fail(error, "the weights %s add up to more than 2^63. Compare fewer inputs", name_of_side(side));
    }
    return true;
}

static int compare_sides(struct settings *settings)
{
    CLEANUP(sides_free) struct sides sides = {0};
    struct error error;
    if (check_output(settings, &error) && sides_load(&sides, settings, &error) &&
        check_completeness(&sides, settings, &error) && settle_measure(&sides, settings, &error) &&
        check_names(&sides, settings, &error) && check_totals(&sides, &error)) {
        CLEANUP(comparison_free) struct comparison comparison;
        CLEANUP(changes_free) struct changes changes;
        comparison_build(&comparison, sides.inputs, sides.is_paired);
        changes_build(&changes, &comparison, settings->report.by, settings->diff.absolute);
        if (write_diff(&sides, &comparison, &changes, settings, &error))
            return settings->diff.threshold.is_given ? judge(&changes, settings->diff.threshold.value) : EXIT_DONE;
    }
    print_error("%s", error.message);
    return trouble_status(settings);
}

static bool check_usage(const struct settings *settings, struct error *error)
{
    const string_vector *operands = &settings->operands;
    bool has_labels[] = {settings->diff.labels[BEFORE].count, settings->diff.labels[AFTER].count};
    if (!check_query(settings, error) || (is_drawn(settings) && !check_picture_name(settings->output, error)))
        return false;
    if (settings->diff.absolute && settings->diff.shares)
        return fail(error, "give --absolute or --shares, not both");
    if (settings->query.url)
        return (has_labels[BEFORE] && has_labels[AFTER]) ||
               fail(error, "--db needs --before KEY=VALUE and --after KEY=VALUE");
    if (has_labels[BEFORE] || has_labels[AFTER])
        return fail(error, "--before and --after choose among stored profiles, so they need --db URL");
    size_t piped = 0;
    for_each (operand, operands)
        piped += equal_strings(*operand, "-");
    if (piped > 1)
        return fail(error, "only one input can be standard input");
    if (settings->diff.before_count)
        return operands->count > settings->diff.before_count || fail(error, "name the AFTER inputs after --vs");
    return operands->count == 1 || operands->count == 2 ||
           fail(error, "name two inputs: BEFORE and AFTER. For several a side, write BEFORE… --vs AFTER…");
}

static int run(struct settings *settings)
{
    struct error error;
    faults_set_status(trouble_status(settings));
    settle_table_options(settings, ROWS_FOR_PEOPLE);
    if (settings->load.selection.calls.is_given && !settings->operands.count && !settings->query.url)
        vector_push(&settings->operands, "perf.data");
    return check_usage(settings, &error) ? compare_sides(settings) : usage_error(&diff_command, "%s", error.message);
}

static TAKE(take_versus)
{
    if (settings->diff.before_count || !settings->operands.count)
        return fail(error, "give it once, between the BEFORE inputs and the AFTER inputs");
    settings->diff.before_count = settings->operands.count;
    return true;
}

static const struct option_group own_options = {
    "Comparing",
    (const struct option_spec[]){
        {"vs", 0, NULL, "stands between several BEFORE inputs and several AFTER inputs", .take = take_versus},
        {"absolute", 0, NULL, "compare costs per recording (default for whole runs of a command)", SET(diff.absolute)},
        {"shares", 0, NULL, "compare shares of the whole (default for other inputs)", SET(diff.shares)},
        {"fail-above", 0, "PERCENT", "exit with 1 if a row grew beyond noise by over PERCENT of the whole; 2 on errors",
         SET(diff.threshold)},
        {"by", 0, "function|module|line", "what a row is (default: function)", SET(report.by)},
        {"limit", 'n', "N", "rows of growth and of shrinkage; 0 for all (default: 15, or all with --tsv and --json)",
         .take = take_limit},
        {"tsv", 0, NULL, "tab-separated: name, self_before, self_after, …", SET_TO(report.format, FORMAT_TSV)},
        JSON_OPTION,
        {"output", 'o', "FILE", "write an SVG there, or the viewer if it ends in .html; or the --tsv or --json",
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
    .operands = "BEFORE… [--vs] AFTER…",
    .summary = "tell what changed between two profiles",
    .details =
        "Lists what grew and what shrank, and marks the changes that exceed the noise. That is how runs vary if\n"
        "a side has several inputs, and otherwise only the noise of sampling. The inputs may be of any format.\n"
        "A folder from `perflame compare`, or folded stacks with two weights a line, stands for both sides.\n"
        "With --slower-than, one recording does too: its ordinary calls are BEFORE, and its slow ones AFTER.",
    .examples = "  perflame diff old.data new.data\n"
                "  perflame diff old.data new.data -o change.svg\n"
                "  perflame diff main-*.data --vs branch-*.data --fail-above 2\n"
                "  perflame diff perf.data --slower-than p99 --clock wall\n"
                "  perflame diff --db http://localhost:8123 --before version=1.4 --after version=1.5\n",
    .groups = {&own_options, READ_OPTIONS},
    .run = run,
};
