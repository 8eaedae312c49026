#include "cli/schedule.h"

#include "base/output_file.h"
#include "cli/pipeline.h"
#include "formats/import.h"
#include "render/text/schedule.h"

static const char *useless_option(const struct settings *settings)
{
    const struct filter *filter = &settings->filter;
    const struct load_options *load = &settings->load;
    if (filter->focus.count || filter->exclude.count || filter->hide.count)
        return "--focus, --exclude or --hide";
    if (load->event || load->weighting != WEIGHT_PERIOD || load->clock != CLOCK_ON_CPU || load->itrace)
        return "--event, --weight, --clock or --itrace";
    if (settings->report.by == BY_MODULE || settings->report.by == BY_LINE || settings->labels.lines)
        return "a breakdown by module or line";
    return settings->query.url ? "--db" : NULL;
}

static const char *why_no_schedule(const struct profile *profile, const struct sample_selection *selection)
{
    if (!profile->timeline.end)
        return "it has no context switches";
    return selects_everything(selection)
               ? "it has too few context switches to follow any thread"
               : "it has no context switches that --pid, --tid, --comm, --cpu and --time leave";
}

static bool load_schedules(struct profile *profile, const struct settings *settings, struct error *error)
{
    for_each (input, &settings->operands) {
        size_t before = profile->timeline.schedule.count;
        if (!import_profile(profile, *input, &settings->load, error))
            return false;
        if (profile->timeline.schedule.count <= before || !has_thread_schedule(profile))
            return fail(error,
                        "%s: %s. Record with `perflame record --sched`, `perf sched record` or "
                        "`perf record --switch-events`",
                        *input, why_no_schedule(profile, &settings->load.selection));
    }
    return true;
}

int report_schedule(struct settings *settings)
{
    if (useless_option(settings))
        return usage_error(&report_command,
                           "--sched reads the scheduler's events and no stacks, so it does not go with %s",
                           useless_option(settings));
    if (!settings->operands.count)
        vector_push(&settings->operands, "perf.data");
    settings->load.timeline = settings->load.schedule_only = true;
    settings->load.progress = terminal_progress();
    struct profile profile;
    profile_init(&profile);
    struct error error;
    struct output_file output;
    bool done = check_output(settings, &error) && load_schedules(&profile, settings, &error);
    print_notes(&profile);
    if (done && (done = output_open(&output, settings->output ? settings->output : "-", &error))) {
        write_schedule(output.stream, &profile, settings->report);
        done = output_commit(&output, &error);
    }
    profile_free(&profile);
    return done ? EXIT_DONE : print_error("%s", error.message);
}
