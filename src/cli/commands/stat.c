// `perflame stat` counts events for a command, running processes or the machine.
#include "base/clock.h"
#include "cli/counts_output.h"
#include "cli/pipeline.h"
#include "cli/record_options.h"
#include "cli/values.h"

static TAKE(take_interval)
{
    return parse_number(value, 10, UINT32_MAX, &settings->stat.interval_milliseconds, error);
}

struct display {
    FILE *stream;
    bool as_json;
};

static void show(void *context, const struct event_counts *counts)
{
    const struct display *display = context;
    (display->as_json ? write_counts_json : write_counts)(display->stream, counts);
    fflush(display->stream);
}

// With -I the output is a log that people follow as it grows, so it is written in place.
static bool open_counts(struct output_file *output, const struct settings *settings, struct error *error)
{
    const char *path = settings->output ? settings->output : "-";
    if (!settings->stat.interval_milliseconds || equal_strings(path, "-"))
        return output_open(output, path, error);
    *output = (struct output_file){.stream = fopen(path, "we"), .name = path};
    return output->stream || fail_to_write(error, path);
}

static int run(struct settings *settings)
{
    int status = finish_record_options(&stat_command, settings);
    if (status >= 0)
        return status;
    const struct record_options *shared = &settings->record;
    if (settings->stat.runs > 1 && (settings->stat.interval_milliseconds || !shared->target.command))
        return usage_error(&stat_command, "-r needs a command, and does not go with -I");
    struct output_file output;
    struct error error;
    if (!check_output(settings, &error) || !open_counts(&output, settings, &error))
        return print_error("%s", error.message);
    struct display display = {output.stream, settings->report.format == FORMAT_JSON};
    struct count_options options = {shared->target,
                                    shared->events,
                                    settings->stat.interval_milliseconds * NANOSECONDS_PER_MILLISECOND,
                                    (unsigned)settings->stat.runs,
                                    shared->logger,
                                    show,
                                    &display};
    if (!count_events(&options, &status, &error)) {
        output_discard(&output);
        print_error("%s", error.message);
        return status ? status : EXIT_FAILED;
    }
    return output_commit(&output, &error) ? status : print_error("%s", error.message);
}

static const struct option_group own_options = {
    "Counting",
    (const struct option_spec[]){
        {"event", 'e', "EVENT,…", "the events to count, by perf's names (default: time, faults, cycles and more)",
         SET(record.events)},
        {"interval-print", 'I', "MS", "print the counts of each interval", .take = take_interval},
        {"repeat", 'r', "N", "run the command N times, and print means with their standard errors",
         SET_NUMBER(stat.runs, UINT16_MAX)},
        JSON_OPTION,
        OUTPUT_OPTION,
        {0},
    },
};

const struct command stat_command = {
    .name = "stat",
    .operands = "[-- COMMAND…]",
    .summary = "count CPU time, context switches, page faults, cycles and more",
    .details = "Counts events for a command or for running processes, with all their threads and descendants, or for "
               "the machine.",
    .examples = "  perflame stat -r 10 -- ./program\n"
                "  perflame stat -p 1234 -I 1000\n"
                "  perflame stat -a --duration 5 --json\n",
    .groups = {&own_options, &target_options},
    .takes_command = true,
    .run = run,
};
