#include "base/gzip.h"
#include "cli/pipeline.h"
#include "cli/read_options.h"
#include "cli/values.h"
#include "export/folded.h"

// What a format holds beside stacks and weights, and so what the readers are asked for.
enum { TIMES = 1, LINES = 2, ADDRESSES = 4 };

struct output_format {
    const char *name;
    unsigned holds;
    void (*write)(FILE *stream, const struct profile *profile, struct label_options labels);
    int (*run)(struct settings *settings); // in place of `write`, for what is not one stream
};

static const struct output_format formats[] = {
    {"folded", 0, write_folded, NULL},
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

static void write_chosen(FILE *stream, const struct profile *profile, const struct quality *quality,
                         const struct settings *settings)
{
    (void)quality;
    FILE *compressed = ends_with(settings->output, ".gz") ? gzip_open(stream) : NULL;
    chosen->write(compressed ? compressed : stream, profile, settings->labels);
    if (compressed)
        fclose(compressed);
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
    return chosen->run ? chosen->run(settings) : run_pipeline(settings, (struct pipeline){.write = write_chosen});
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"to", 0, "FORMAT", "one of those above", take_format},
        {"output", 'o', "OUT", "where to write; gzipped if it ends in .gz; - for standard output", take_output},
        {"min-duration", 0, "TIME", "of an Intel PT trace, leave out shorter calls: 10us", take_min_duration},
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
