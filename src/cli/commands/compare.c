// `perflame compare` runs two commands in turn until it is sure whether the second is slower, and names what changed.
#include "analysis/subset.h"
#include "base/subprocess.h"
#include "cli/faults.h"
#include "cli/pipeline.h"
#include "cli/record_options.h"
#include "cli/sides.h"
#include "cli/trial_runner.h"
#include "formats/trial/runs.h"
#include "record/kernel_events.h"
#include "render/text/trial_report.h"

#include <fcntl.h>
#include <unistd.h>

// Naming a change of a few percent takes thousands of samples, so the rate is about perf's, and not that of `record`.
enum { USUAL_FREQUENCY = 3999, ROWS_FOR_PEOPLE = 15 };

// Records the runner, and returns its exit status.
static int record_trial(struct settings *settings, const char *folder)
{
    AUTO_FREE char *program = subprocess_program(), *recording = format_string("%s/perf.data", folder);
    AUTO_FREE char *operand = format_string("%s%s", *folder == '-' ? "./" : "", folder);
    AUTO_FREE VECTOR(char *) command = {0};
    vector_push(&command, program);
    vector_push(&command, (char *)SUBPROCESS_NAME);
    for (char **word = settings->arguments + 1; *word; word++)
        vector_push(&command, *word);
    vector_push(&command, operand);
    vector_push(&command, NULL);

    struct record_options *options = &settings->record;
    options->target.command = command.items;
    options->output = recording;
    options->slows_evenly = true;
    options->logger = (struct logger){print_notice, print_warning};
    vector_push(&options->command_line, "perflame");
    vector_push(&options->command_line, "compare");

    // The recorder lets go of standard output, where the result is still to be written.
    AUTO_CLOSE int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    struct record_result result;
    struct error error;
    bool recorded = record_tolerantly(options, &result, &error);
    dup2(output, STDOUT_FILENO);
    if (!recorded)
        return print_error("%s", error.message);
    if (result.cut_short)
        return print_error("%s: it is incomplete, so there is no verdict. Make room for it, or lower -F", recording);
    if (result.lost_samples)
        print_warning("%s samples were lost, so functions seem cheaper than they are. Lower -F",
                      with_commas(result.lost_samples).text);
    return result.exit_status;
}

// The recording holds both commands, so each also gets a profile of its own.
static bool write_side(const struct sides *sides, const struct settings *settings, const char *folder, enum side side,
                       struct error *error)
{
    const struct comparison_input *input = sides->inputs[side].items;
    CLEANUP(profile_subset_free) struct profile profile = profile_without_samples(input->profile);
    profile.timeline = (struct timeline){0};
    for_each (group, &input->groups)
        for_each (sample, &group->samples)
            profile_add_sample(&profile, *sample);
    AUTO_FREE char *path = format_string("%s/%s.pb.gz", folder, name_of_side(side));
    struct loaded loaded = {.profile = &profile, .quality = profile_quality(&profile), .settings = settings};
    return write_profile(&loaded, (struct driver_output){format_find_writer("pprof"), path, .may_gzip = true}, error);
}

static bool write_report_of(struct trial_report report, const struct settings *settings, struct error *error)
{
    AUTO_FREE text_buffer before = {0}, after = {0};
    add_command_name(&before, settings->operands.items[BEFORE]);
    add_command_name(&after, settings->operands.items[AFTER]);
    report.names[BEFORE] = before.items;
    report.names[AFTER] = after.items;
    struct output_file output;
    if (!open_text_output(&output, settings, error))
        return false;
    write_trial_report(output.stream, &report);
    return output_commit(&output, error);
}

static bool report_trial(const struct settings *settings, const char *folder, struct trial_result *result,
                         struct error *error)
{
    AUTO_FREE run_pair_vector pairs = {0};
    if (!trial_runs_read(folder, &pairs, error))
        return false;
    *result = trial_judge(&pairs, trial_gate(settings));
    struct trial_report report = {.folder = folder, .result = *result, .table = settings->report};
    CLEANUP(sides_free) struct sides sides = {0};
    if (!sides_load_trial(&sides, settings, folder, &pairs, error))
        return error->code == ERROR_NO_SAMPLES && write_report_of(report, settings, error);
    CLEANUP(comparison_free) struct comparison comparison;
    CLEANUP(changes_free) struct changes changes;
    comparison_build(&comparison, sides.inputs, true);
    changes_build(&changes, &comparison, settings->report.by, true);
    report.changes = &changes;
    return write_side(&sides, settings, folder, BEFORE, error) && write_side(&sides, settings, folder, AFTER, error) &&
           write_report_of(report, settings, error);
}

// A job's log shows the verdict, wherever the report has gone.
static int tell_verdict(const struct settings *settings, const struct trial_result *result)
{
    AUTO_FREE text_buffer verdict = {0};
    add_verdict(&verdict, result);
    bool is_gate = settings->diff.threshold.is_given;
    if (is_gate && result->verdict == VERDICT_SLOWER)
        return print_error("%s", verdict.items);
    if (is_gate && result->verdict == VERDICT_UNDECIDED)
        print_warning("passing, but %s", verdict.items);
    else if (settings->output || settings->report.format == FORMAT_TSV)
        print_notice("%s", verdict.items);
    return EXIT_DONE;
}

static bool check_usage(const struct settings *settings, struct error *error)
{
    if (settings->operands.count != SIDE_COUNT)
        return fail(error, "give two commands, each in quotes: 'BEFORE' 'AFTER'");
    for_each (line, &settings->operands)
        if (!(*line)[strspn(*line, " \t\n")])
            return fail(error, "%s is empty", line == settings->operands.items ? "BEFORE" : "AFTER");
    return settings->compare.preparations.count <= SIDE_COUNT ||
           fail(error, "give --prepare once for both commands, or once for each");
}

// Minutes of runs should not be lost to a mistyped name.
static bool try_output(const struct settings *settings, struct error *error)
{
    struct output_file output = {0};
    struct stat status;
    bool is_pipe = settings->output && stat(settings->output, &status) == 0 && S_ISFIFO(status.st_mode);
    bool works = check_output(settings, error) && (is_pipe || open_text_output(&output, settings, error));
    output_discard(&output);
    return works;
}

static void settle_options(struct settings *settings)
{
    // A sample by ptrace stops its thread for so long that the usual rate would distort the times.
    if (!settings->record.frequency)
        settings->record.frequency = event_probe_access() == ACCESS_NONE ? DEFAULT_FREQUENCY : USUAL_FREQUENCY;
    settle_table_options(settings, ROWS_FOR_PEOPLE);
}

static int run(struct settings *settings)
{
    struct error error;
    int trouble = trouble_status(settings);
    faults_set_status(trouble);
    settle_options(settings);
    if (!check_usage(settings, &error))
        return usage_error(&compare_command, "%s", error.message);
    if (!try_output(settings, &error)) {
        print_error("%s", error.message);
        return trouble;
    }
    AUTO_FREE char *folder = create_recording_folder(settings->run.name ? settings->run.name : "compare");
    if (!folder)
        return trouble;
    int status = record_trial(settings, folder);
    if (status != EXIT_DONE && status != RUNNER_INTERRUPTED) {
        if (status != EXIT_FAILED)
            print_error("the process that runs the commands ended with status %d, so there is no verdict", status);
        remove_tree(folder);
        return trouble;
    }
    struct trial_result result;
    if (!report_trial(settings, folder, &result, &error)) {
        print_error("%s", error.message);
        return trouble;
    }
    print_notice("the runs are in %s, for `perflame diff` and `perflame view`", folder);
    if (status == EXIT_DONE)
        return tell_verdict(settings, &result);
    print_error("interrupted after %zu pair%s of runs", result.pair_count, plural(result.pair_count));
    return trouble;
}

static const struct option_group own_options = {
    "Running",
    (const struct option_spec[]){
        {"fail-above", 0, "PERCENT", "exit with 1 if AFTER is surely slower by over PERCENT; 2 on errors",
         SET(diff.threshold)},
        {"max-time", 0, "TIME", "stop after this long, sure or not (default: 60s, or 11 pairs of runs if that is more)",
         SET_POSITIVE_TIME(compare.max_time)},
        {"prepare", 0, "COMMAND", "run this before each run, untimed; give it twice for BEFORE and for AFTER",
         SET(compare.preparations)},
        {"freq", 'F', "HZ", "samples per second (default: 3999, or 999 by ptrace)",
         SET_NUMBER(record.frequency, UINT32_MAX)},
        {0},
    },
};

static const struct option_group output_options = {
    "Output",
    (const struct option_spec[]){
        {"by", 0, "function|module|line", "what a row is (default: function)", SET(report.by)},
        {"limit", 'n', "N", "rows; 0 for all (default: 15, or all with --tsv and --json)", .take = take_limit},
        {"tsv", 0, NULL, "tab-separated: name, before, after, change, …", SET_TO(report.format, FORMAT_TSV)},
        JSON_OPTION,
        {"markdown", 0, NULL, "Markdown, for a pull request", SET_TO(report.format, FORMAT_MARKDOWN)},
        OUTPUT_OPTION,
        {"name", 0, "NAME", "the folder is NAME-TIME (default: compare)", SET_NAME(run.name)},
        QUIET_OPTION,
        {0},
    },
};

const struct command compare_command = {
    .name = "compare",
    .operands = "'BEFORE' 'AFTER'",
    .summary = "run two commands in turn, and tell what got slower",
    .details =
        "Records the two commands in pairs, each in a random order, until it is sure whether AFTER takes over 2%\n"
        "more wall time, or the time is up. Reports time, memory and instructions with their intervals, and the\n"
        "functions whose own time changed. The recording is kept in a new folder.",
    .examples = "  perflame compare './old input.txt' './new input.txt'\n"
                "  perflame compare --fail-above 2 --markdown 'main/app' 'branch/app'\n"
                "  perflame compare --max-time 5m --prepare 'make clean' 'make CC=gcc' 'make CC=clang'\n",
    .groups = {&own_options, &output_options},
    .run = run,
};

static int run_as_runner(struct settings *settings)
{
    settle_options(settings);
    return settings->operands.count == SIDE_COUNT + 1 ? run_trial(settings) : EXIT_USAGE;
}

const struct command trial_runner_command = {
    .name = "compare", .groups = {&own_options, &output_options}, .run = run_as_runner};
