#include "base/gzip.h"
#include "base/output_file.h"
#include "cli/commands/view.h"
#include "cli/ctf.h"
#include "cli/pipeline.h"
#include "cli/read_options.h"
#include "cli/values.h"
#include "formats/table.h"

#include <unistd.h>

static const struct output_format *chosen;
static const struct output_format ctf = {.name = "ctf"}; // a folder, made of the recording and not of its profile

static TAKE(take_format)
{
    if ((chosen = equal_strings(value, ctf.name) ? &ctf : find_output_format(value)))
        return true;
    text_buffer names = {0};
    for (const struct output_format *format = output_formats; format->name; format++)
        text_format(&names, "%s%s", names.count ? ", " : "", format->name);
    error_set(error, "'%s' is not one of %s, %s", value, names.items, ctf.name);
    vector_free(&names);
    return false;
}

static TAKE(take_min_duration)
{
    return parse_time(value, &settings->load.min_duration, error);
}

static bool samples_weigh_alike(const struct profile *profile)
{
    struct amount first = profile->samples.items[0].amount;
    for_each (sample, &profile->samples)
        if (sample->amount.weight != first.weight / MAX(first.count, 1) * sample->amount.count)
            return false;
    return true;
}

static bool deliver(const struct profile *profile, const struct quality *quality, const struct settings *settings,
                    struct error *error)
{
    (void)quality;
    struct output_file output;
    if ((chosen->can_hold && !chosen->can_hold(profile, error)) || !output_open(&output, settings->output, error))
        return false;
    if (chosen->lacks_weights && !samples_weigh_alike(profile))
        print_warning("the samples differ in weight, but in %s's format each counts once. --to firefox keeps weights",
                      chosen->name);
    if (!isatty(fileno(output.stream)))
        report_progress(&settings->load.progress, "writing", 0, 0);
    FILE *compressed = ends_with(settings->output, ".gz") ? gzip_open(output.stream, settings->load.jobs) : NULL;
    chosen->write(compressed ? compressed : output.stream, profile,
                  (struct export_options){settings->labels, settings->load.min_duration});
    if (compressed)
        fclose(compressed);
    clear_progress();
    return output_commit(&output, error);
}

static int run(struct settings *settings)
{
    if (!chosen)
        return usage_error(&convert_command, "name the format with --to");
    if (!settings->output)
        return usage_error(&convert_command, "name the output with -o, or use -o - for standard output");
    settings->load.title = settings->title;
    if (chosen == &ctf)
        return convert_to_ctf(settings);
    if (chosen->is_binary && equal_strings(settings->output, "-") && isatty(STDOUT_FILENO))
        return usage_error(&convert_command, "%s is not text, so give -o a file", chosen->name);
    settings->load.timeline = chosen->has_times;
    settings->load.lines |= chosen->has_lines;
    settings->load.addresses = chosen->has_addresses;
    return run_pipeline(settings, (struct pipeline){.deliver = deliver, .names_output = isatty(STDERR_FILENO)});
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"to", 0, "FORMAT", "one of those above", take_format},
        {"output", 'o', "OUT", "where to write; gzipped if it ends in .gz; - for standard output", take_output},
        {"title", 0, "TEXT", "the profile's name (default: the program and the files that it was given)", take_title},
        {"min-duration", 0, "TIME", "leave out Intel PT calls and chrome's slices that are shorter: 10us",
         take_min_duration},
        {0},
    },
};

const struct command convert_command = {
    .name = "convert",
    .operands = "[INPUT…] --to FORMAT -o OUT",
    .summary = "write a profile for another tool",
    .details = "Writes a profile, with its names, in another tool's format:\n"
               "  firefox      the Firefox Profiler's Processed format\n"
               "  gecko        the Firefox Profiler's Gecko format, which has no weights\n"
               "  pprof        for go tool pprof, Pyroscope and Parca\n"
               "  speedscope   for speedscope\n"
               "  chrome       Chrome's trace events, for Perfetto\n"
               "  ctf          a folder for Trace Compass and babeltrace2\n"
               "  script       the text that perf script prints\n" INPUT_HELP,
    .examples = "  perflame convert --to firefox -o profile.json.gz\n"
                "  perflame convert a.data b.data --to pprof -o both.pb.gz\n"
                "  perflame convert trace.data --to chrome --min-duration 10us -o calls.json\n",
    .groups = {&own_options, READ_OPTIONS},
    .run = run,
};
