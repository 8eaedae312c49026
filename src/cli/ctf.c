#include "cli/ctf.h"

#include "cli/pipeline.h"
#include "formats/ctf/layout.h"
#include "formats/ctf/write.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ};
static struct scratch_folder scratch; // a copy of the trace's, for the signal handler

static void sweep_and_end(int number)
{
    // The main thread must be the one that stops here, or it could put a half-removed trace in place.
    if (gettid() != getpid()) {
        syscall(SYS_tgkill, getpid(), getpid(), number);
        return;
    }
    scratch_folder_sweep(&scratch);
    signal(number, SIG_DFL);
    raise(number);
}

// Signals that we were started to ignore stay ignored.
static void handle_ending_signals(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, present;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        if (sigaction(ending_signals[i], NULL, &present) == 0 && present.sa_handler != SIG_IGN)
            sigaction(ending_signals[i], &action, NULL);
}

// Holds the signals back until the caller restores the mask that this returns.
static sigset_t defer_ending_signals(void)
{
    sigset_t signals, before;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        sigaddset(&signals, ending_signals[i]);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    return before;
}

// The trace holds the recording's own events, with addresses and no names.
static const char *objection_to(const struct settings *settings)
{
    const struct filter *filter = &settings->filter;
    const struct load_options *load = &settings->load;
    if (equal_strings(settings->output, "-") || ends_with(settings->output, ".gz"))
        return "is a folder, so it can be neither piped nor gzipped. Give -o a plain name";
    if (settings->operands.count > 1 || settings->query.url)
        return "is made of one recording. Convert each, and open them together as an experiment in Trace Compass";
    if (filter->focus.count || filter->exclude.count || filter->hide.count || filter->short_names || load->lines ||
        settings->labels.lines || !load->inlined)
        return "holds addresses and no names, so --focus, --exclude, --hide, --short-names, --lines and --no-inline "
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
    char *metadata = format_string("%s/metadata", output);
    struct stat ours, theirs;
    bool same = stat(input, &theirs) == 0 && stat(S_ISDIR(theirs.st_mode) ? output : metadata, &ours) == 0 &&
                ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
    free(metadata);
    return same;
}

static bool deliver(const struct profile *profile, const struct quality *quality, const struct settings *settings,
                    struct error *error)
{
    (void)quality;
    struct ctf_trace *trace = settings->ctf;
    if (!ctf_write(trace, profile, error))
        return false;
    if (!trace->is_written)
        return fail(
            error,
            "%s: CTF needs the addresses and events of a perf.data, which this lacks. Use --to chrome or firefox",
            settings->operands.items[0]);
    sigset_t mask = defer_ending_signals(); // for a moment, the trace that is replaced lies in the scratch folder
    bool committed = ctf_trace_commit(trace, error);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (!committed)
        return false;
    print_notice("wrote %s: %s event%s, of every kind that was recorded", trace->name,
                 with_commas(trace->event_count).text, plural(trace->event_count));
    if (trace->has_kallsyms || trace->map_count)
        print_notice("in Trace Compass, add the files in its folder " CTF_SYMBOLS " under \"Configure symbols\"");
    return true;
}

int convert_to_ctf(struct settings *settings)
{
    if (objection_to(settings))
        return usage_error(&convert_command, "a CTF trace %s", objection_to(settings));
    if (settings->operands.count && is_same_trace(settings->operands.items[0], settings->output))
        return print_error("%s: it is the input, and would be lost. Give -o another name", settings->output);
    struct ctf_trace trace;
    struct error error;
    settings->ctf = &trace;
    settings->load.keeps_inputs = settings->load.ignores_traces = true;
    settings->load.inlined = false; // names only serve to say how many there will be
    sigset_t mask = defer_ending_signals();
    bool opened = ctf_trace_open(&trace, settings->output, &error);
    scratch = trace.scratch;
    handle_ending_signals(sweep_and_end);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    int status =
        opened ? run_pipeline(settings, (struct pipeline){.deliver = deliver}) : print_error("%s", error.message);
    defer_ending_signals();
    ctf_trace_close(&trace);
    handle_ending_signals(SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    settings->ctf = NULL;
    return status;
}
