// `perflame convert` writes a profile in another tool's format.
#include "cli/pipeline.h"
#include "formats/ctf/layout.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct subprocess sweeper; // of the CTF trace's scratch folder, for the signal handler

static void sweep_and_end(int number)
{
    // The main thread must be the one that stops here, or it could put a half-removed trace in place.
    if (gettid() != getpid()) {
        syscall(SYS_tgkill, getpid(), getpid(), number);
        return;
    }
    subprocess_finish(&sweeper);
    signal(number, SIG_DFL);
    raise(number);
}

// Signals that we were started to ignore stay ignored.
static void handle_ending_signals(void (*handler)(int))
{
    static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ};
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, present;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        if (sigaction(ending_signals[i], NULL, &present) == 0 && present.sa_handler != SIG_IGN)
            sigaction(ending_signals[i], &action, NULL);
}

// Returns why the options do not suit a CTF trace, or NULL. A trace holds the recorded events, without names.
static const char *find_ctf_conflict(const struct settings *settings)
{
    const struct filter *filter = &settings->filter;
    const struct load_options *load = &settings->load;
    if (equal_strings(settings->output, "-") || ends_with(settings->output, ".gz"))
        return "is a folder, so it can be neither piped nor gzipped. Give -o a plain name";
    if (settings->operands.count > 1 || settings->query.url)
        return "is made of one recording. Convert each, and open them together as an experiment in Trace Compass";
    if (filter->focus.count || filter->exclude.count || filter->hide.count || filter_hides_groups(filter) ||
        filter->short_names || load->lines || settings->labels.lines || !load->inlined)
        return "holds addresses and no names, so --focus, --exclude, the --hide options, --short-names, --lines and "
               "--no-inline "
               "do not apply. Give them to the command that reads it";
    if (load->weighting != WEIGHT_PERIOD || load->clock != CLOCK_ON_CPU || settings->labels.grouping != GROUP_COMM)
        return "keeps every period, switch and thread, so --weight, --clock and --group do not apply. Give them to the "
               "command that reads it";
    if (load->itrace || load->min_duration)
        return "cannot hold a hardware trace, so --itrace and --min-duration do not apply. Use --to chrome";
    return NULL;
}

// A trace can be named by its folder or by its metadata.
static bool is_same_trace(const char *input, const char *output)
{
    AUTO_FREE char *metadata = format_string("%s/metadata", output);
    struct stat ours, theirs;
    return stat(input, &theirs) == 0 && stat(S_ISDIR(theirs.st_mode) ? output : metadata, &ours) == 0 &&
           is_same_file(&ours, &theirs);
}

static bool tell_of_trace(const struct loaded *loaded, __attribute__((unused)) struct error *error)
{
    const struct ctf_trace *trace = loaded->context;
    print_notice("wrote %s: %s event%s, of every kind that was recorded", trace->name,
                 with_commas(trace->event_count).text, plural(trace->event_count));
    if (trace->has_kallsyms || trace->map_count)
        print_notice("in Trace Compass, add the files in its folder " CTF_SYMBOLS " under \"Configure symbols\"");
    return true;
}

static int convert_to_ctf(struct settings *settings)
{
    if (find_ctf_conflict(settings))
        return usage_error(&convert_command, "a CTF trace %s", find_ctf_conflict(settings));
    if (settings->operands.count && is_same_trace(settings->operands.items[0], settings->output))
        return print_error("%s: it is the input, and would be lost. Give -o another name", settings->output);
    struct ctf_trace trace;
    struct error error;
    settings->load.inlined = false; // names are looked up only to judge the quality
    sigset_t mask = block_all_signals();
    bool opened = ctf_trace_open(&trace, settings->output, &error);
    sweeper = trace.scratch.sweeper;
    handle_ending_signals(sweep_and_end);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    struct pipeline pipeline = {
        .output = {settings->format, .folder = &trace}, .finish = tell_of_trace, .context = &trace};
    int status = opened ? run_pipeline(settings, pipeline) : print_error("%s", error.message);
    block_all_signals();
    ctf_trace_close(&trace);
    handle_ending_signals(SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return status;
}

static TAKE(take_format)
{
    settings->format = format_find_writer(value);
    if (settings->format && !settings->format->has_own_command)
        return true;
    AUTO_FREE text_buffer files = {0}, folders = {0};
    for (const struct format *format = format_table; format->name; format++)
        if (format->write_folder)
            text_format(&folders, ", %s", format->name);
        else if (format->write && !format->has_own_command)
            text_format(&files, "%s%s", files.count ? ", " : "", format->name);
    error_set(error, "'%s' is not one of %s%s", value, files.items, folders.items);
    return false;
}

static bool samples_weigh_alike(const struct profile *profile)
{
    struct amount first = profile->samples.items[0].amount;
    for_each (sample, &profile->samples)
        if (sample->amount.weight != first.weight / MAX(first.count, 1) * sample->amount.count)
            return false;
    return true;
}

static bool warn_of_lost_weights(const struct loaded *loaded, __attribute__((unused)) struct error *error)
{
    const struct format *format = loaded->settings->format;
    if (format->lacks_weights && !samples_weigh_alike(loaded->profile))
        print_warning("the samples differ in weight, but in %s's format each counts once. --to firefox keeps weights",
                      format->name);
    return true;
}

static int run(struct settings *settings)
{
    const struct format *format = settings->format;
    if (!format)
        return usage_error(&convert_command, "name the format with --to");
    if (!settings->output)
        return usage_error(&convert_command, "name the output with -o, or use -o - for standard output");
    settings->load.title = settings->title;
    if (format->write_folder)
        return convert_to_ctf(settings);
    if (format->is_binary && equal_strings(settings->output, "-") && isatty(STDOUT_FILENO))
        return usage_error(&convert_command, "%s is not text, so give -o a file", format->name);
    return run_pipeline(settings, (struct pipeline){.output = {format, .may_gzip = true},
                                                    .finish = warn_of_lost_weights,
                                                    .names_output = isatty(STDERR_FILENO)});
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"to", 0, "FORMAT", "one of the formats listed above", .take = take_format},
        {"output", 'o', "OUT", "where to write; gzipped if it ends in .gz; - for standard output", SET_NAME(output)},
        {"title", 0, "TEXT", "the profile's name (default: the program and the files that it was given)", SET(title)},
        {"min-duration", 0, "TIME", "leave out Intel PT calls and chrome's slices shorter than TIME, such as 10us",
         SET_TIME(load.min_duration)},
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
