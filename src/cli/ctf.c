#include "cli/ctf.h"

#include "cli/pipeline.h"
#include "ctf/layout.h"
#include "ctf/trace.h"

#include <sys/stat.h>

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
    (void)profile, (void)quality;
    struct ctf_trace *trace = settings->load.ctf;
    if (!trace->is_written)
        return fail(
            error,
            "%s: CTF needs the addresses and events of a perf.data, which this lacks. Use --to chrome or firefox",
            settings->operands.items[0]);
    if (!ctf_trace_commit(trace, error))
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
    settings->load.ctf = &trace;
    settings->load.inlined = false; // names only serve to say how many there will be
    int status = ctf_trace_open(&trace, settings->output, &error)
                     ? run_pipeline(settings, (struct pipeline){.deliver = deliver})
                     : print_error("%s", error.message);
    ctf_trace_close(&trace);
    settings->load.ctf = NULL;
    return status;
}
