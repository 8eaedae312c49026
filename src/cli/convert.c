#include "base/gzip.h"
#include "base/output_file.h"
#include "cli/pipeline.h"
#include "cli/read_options.h"
#include "cli/values.h"
#include "export/chrome.h"
#include "export/firefox.h"
#include "export/pprof.h"
#include "export/speedscope.h"

#include <unistd.h>

// What a format holds beside stacks and weights, and so what the readers are asked for.
enum { TIMES = 1, LINES = 2, ADDRESSES = 4 };

struct output_format {
    const char *name;
    unsigned holds;
    void (*write)(FILE *stream, const struct profile *profile, struct export_options options);
    bool (*check)(const struct profile *profile, struct error *error); // before it is written; may be NULL
    int (*run)(struct settings *settings);                             // in place of those, for what is not one stream
};

static bool check_gecko(const struct profile *profile, struct error *error)
{
    const struct amount *first = &profile->samples.items[0].amount;
    bool are_equal = true;
    for_each (sample, &profile->samples)
        are_equal &= sample->amount.weight == first->weight / MAX(first->count, 1) * sample->amount.count;
    if (!are_equal)
        print_warning(
            "the samples differ in weight, but in the Gecko format each counts once. --to firefox keeps weights");
    return gecko_can_hold(profile, error);
}

static const struct output_format formats[] = {
    {"firefox", TIMES | LINES, .write = write_firefox},
    {"gecko", TIMES | LINES, .write = write_gecko, .check = check_gecko},
    {"pprof", LINES | ADDRESSES, .write = write_pprof},
    {"speedscope", TIMES | LINES, .write = write_speedscope},
    {"chrome", TIMES, .write = write_chrome},
};

static const struct output_format *chosen;

static TAKE(take_format)
{
    text_buffer names = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        text_format(&names, "%s%s", i ? "|" : "", formats[i].name);
    unsigned choice;
    bool known = parse_choice(value, names.items, &choice, error);
    chosen = known ? &formats[choice] : NULL;
    vector_free(&names);
    return known;
}

static TAKE(take_min_duration)
{
    return parse_time(value, &settings->load.min_duration, error);
}

static bool deliver(const struct profile *profile, const struct quality *quality, const struct settings *settings,
                    struct error *error)
{
    (void)quality;
    struct output_file output;
    if ((chosen->check && !chosen->check(profile, error)) || !output_open(&output, settings->output, error))
        return false;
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
    settings->load.timeline = chosen->holds & TIMES;
    settings->load.lines |= (chosen->holds & LINES) != 0;
    settings->load.addresses = chosen->holds & ADDRESSES;
    if (chosen->run)
        return chosen->run(settings);
    if (chosen->write == write_pprof && equal_strings(settings->output, "-") && isatty(STDOUT_FILENO))
        return usage_error(&convert_command, "pprof is not text, so give -o a file");
    return run_pipeline(settings, (struct pipeline){.deliver = deliver, .names_output = isatty(STDERR_FILENO)});
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"to", 0, "FORMAT", "one of those above", take_format},
        {"output", 'o', "OUT", "where to write; gzipped if it ends in .gz; - for standard output", take_output},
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
