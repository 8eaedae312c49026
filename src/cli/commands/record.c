#include "base/clock.h"
#include "cli/continuous.h"
#include "cli/record_options.h"
#include "cli/storing.h"
#include "cli/values.h"

#define SHORTEST_PERIOD (NANOSECONDS_PER_SECOND / 10)

static TAKE(take_every)
{
    return parse_time(value, &settings->record.every, error) &&
           (settings->record.every >= SHORTEST_PERIOD || fail(error, "it must be at least 100ms"));
}

static void tell_result(const struct record_options *options, struct record_result result)
{
    if (result.lost_samples)
        print_warning("%s samples were lost. Lower -F; `perflame doctor` shows whether the buffers may be larger",
                      with_commas(result.lost_samples).text);
    if (result.cut_short || result.is_trace || options->on_period) // perf tells of a trace itself
        return;
    bool is_small = result.size < 1000000;
    print_notice("wrote %s%s: %s sample%s, %.1f %s", options->every ? options->output : result.path,
                 options->every ? ".*" : "", with_commas(result.samples).text, plural(result.samples),
                 (double)result.size / (is_small ? 1e3 : 1e6), is_small ? "KB" : "MB");
}

static int run(struct settings *settings)
{
    int status = finish_record_options(&record_command, settings);
    if (status >= 0)
        return status;
    const char *path = settings->record.output = settings->output ? settings->output : "perf.data";
    if (equal_strings(path, "-"))
        return usage_error(&record_command, "standard output is the command's, so give -o a file");
    const struct store_options *store = &settings->store;
    if (!settings->query.url && (store->labels.count || store->cluster || store->resolution || store->spool ||
                                 store->spool_size || settings->load.lines))
        return usage_error(&record_command, "--label, --cluster, --resolution, --lines and the spool need --db URL");
    struct error error = {0};
    struct continuous *continuous = settings->query.url ? continuous_start(settings, &error) : NULL;
    if (settings->query.url && !continuous)
        return print_error("%s", error.message);
    struct record_result result;
    bool recorded = record_tolerantly(&settings->record, &result, &error),
         is_whole = !continuous || continuous_finish(continuous);
    if (!recorded) {
        print_error("%s", error.message);
        return result.exit_status ? result.exit_status : EXIT_FAILED;
    }
    tell_result(&settings->record, result);
    return status_of_recording(&result, is_whole);
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"output", 'o', "FILE", "where to write (default: perf.data); an earlier one becomes FILE.old", take_output},
        {"every", 0, "TIME", "go on in a new file, FILE.TIME, this often, with no gap", take_every},
        {0},
    },
};

const struct command record_command = {
    .name = "record",
    .operands = "[-- COMMAND…]",
    .summary = "record a command, running processes or the machine",
    .details =
        "Records into a perf.data that perf opens too, with whole stacks whether or not the code has frame pointers.\n"
        "The sampled binaries and all else that naming needs are kept in FILE.symbols/.",
    .examples = "  perflame record -- ./program --its-flag\n"
                "  perflame record -p 1234 --duration 30\n"
                "  perflame record --off-cpu -- ./server && perflame flame --clock wall\n"
                "  perflame record -e page-faults -c 1 -- ./program\n"
                "  perflame record -a -F 19 --every 60s --db http://db:8123 --label service=api\n",
    .groups = {&own_options, &target_options, &sampling_options, &store_options, &spool_options, &access_options},
    .takes_command = true,
    .run = run,
};
