// `perflame record` writes a perf.data, and with --db pushes it to ClickHouse period by period.
#include "cli/record_options.h"
#include "cli/values.h"
#include "fleet/continuous.h"

static void tell_result(const struct record_options *options, struct record_result result)
{
    if (result.lost_samples)
        print_warning("%s samples were lost. Lower -F; `perflame doctor` shows whether the buffers may be larger",
                      with_commas(result.lost_samples).text);
    if (result.cut_short || result.is_trace || options->on_period) // perf itself reports on a trace
        return;
    bool is_small = result.size < 1000000;
    AUTO_FREE char *calls = format_string("%s call%s, ", with_commas(result.calls).text, plural(result.calls));
    print_notice("wrote %s%s: %s sample%s, %s%.1f %s", options->every ? options->output : result.path,
                 options->every ? ".*" : "", with_commas(result.samples).text, plural(result.samples),
                 options->traced.count ? calls : "", (double)result.size / (is_small ? 1e3 : 1e6),
                 is_small ? "KB" : "MB");
}

// Starts the pusher, and has the recorder hand it each period. Returns NULL on failure.
static struct continuous *start_pushing(struct settings *settings, struct error *error)
{
    settings->load.jobs = 1; // the cores are for the recorded programs
    struct continuous *continuous =
        continuous_start((struct continuous_options){settings->query.url,
                                                     settings->query.access,
                                                     {&settings->load, &settings->filter, &settings->store},
                                                     settings->record.every,
                                                     settings->output != NULL,
                                                     print_notice,
                                                     print_warning},
                         error);
    unsetenv(PASSWORD_VARIABLE); // the recorded command must not inherit it
    if (continuous && !settings->output)
        settings->record.output = continuous_recording_path(continuous);
    settings->record.on_period = continuous_push_period;
    settings->record.context = continuous;
    return continuous;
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
    struct continuous *continuous = settings->query.url ? start_pushing(settings, &error) : NULL;
    if (settings->query.url && !continuous)
        return print_error("%s", error.message);
    struct record_result result;
    bool recorded = record_tolerantly(&settings->record, &result, &error),
         is_whole = !continuous || continuous_finish(continuous);
    if (recorded)
        tell_result(&settings->record, result);
    else
        print_error("%s", error.message);
    return status_of_recording(&result, recorded && is_whole);
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"output", 'o', "FILE", "where to write (default: perf.data); an earlier one becomes FILE.old",
         SET_NAME(output)},
        {"every", 0, "TIME", "start a new file, FILE.TIMESTAMP, after each TIME, without losing samples",
         .take = take_every},
        {0},
    },
};

static TAKE(take_spool_size)
{
    return parse_size(value, &settings->store.spool_size, error);
}

static const struct option_group spool_options = {
    "With --db",
    (const struct option_spec[]){
        {"spool", 0, "DIR", "where uploads wait if the server is down (default: in ~/.local/state/perflame)",
         SET_NAME(store.spool)},
        {"spool-size", 0, "SIZE", "drop the oldest waiting uploads above this size (default: 256M)",
         .take = take_spool_size},
        {"lines", 0, NULL, "store each frame's file and line too", .take = take_lines},
        {0},
    },
};

const struct command record_command = {
    .name = "record",
    .operands = "[-- COMMAND…]",
    .summary = "record a command, running processes or the machine",
    .details =
        "Records into a perf.data that perf opens too, with whole stacks whether or not the code has frame pointers.\n"
        "The sampled binaries and the other files that give functions their names are kept in FILE.symbols/.",
    .examples = "  perflame record -- ./program --its-flag\n"
                "  perflame record -p 1234 --duration 30\n"
                "  perflame record --off-cpu -- ./server && perflame flame --clock wall\n"
                "  perflame record --trace handle_request -p 1234 && perflame calls\n"
                "  perflame record -e page-faults -c 1 -- ./program\n"
                "  perflame record -a -F 19 --every 60s --db http://db:8123 --label service=api\n",
    .groups = {&own_options, &target_options, &sampling_options, &tracing_options, &store_options, &spool_options,
               &access_options},
    .takes_command = true,
    .run = run,
};
