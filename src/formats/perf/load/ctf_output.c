#include "formats/perf/load/ctf_output.h"

#include "formats/ctf/write.h"

static uint32_t number_of(const void *context, const struct location *location)
{
    const struct session *session = context;
    return table_find(&session->locations, location);
}

static bool is_wanted(const void *context, const struct perf_sample *sample)
{
    const struct session *session = context;
    const struct sample_selection *selection = &session->options->selection;
    const struct tasks *tasks = &session->recording.tasks;
    struct short_text spare;
    const char *name = selection->names.count
                           ? name_of_comm(tasks, tasks_comm_at(tasks, sample->tid, sample->time), sample->tid, &spare)
                           : "";
    return sample->time >= session->times.first && sample->time <= session->times.last &&
           ranges_hold(&selection->cpus, sample->cpu) &&
           selection_has_thread(selection, sample->pid, sample->tid, name);
}

bool write_ctf_output(struct session *session, struct error *error)
{
    const struct load_options *options = session->options;
    struct recording *recording = &session->recording;
    if (!recording->sample_count)
        return fail(error, "%s: it has no samples, and a hardware trace cannot be written as CTF. Use --to chrome",
                    session->input->name);
    if (!recording->ordered_by_time)
        return fail(error, "%s: its records have no times, which CTF needs. Record with -T", session->input->name);
    if (options->title)
        recording->header.command = options->title;
    struct links links = {0};
    for (size_t i = 0; i < options->jobs; i++)
        free(links_merge(&links, &session->harvests[i].links, session->harvests[i].session_locations));
    links_settle(&links);
    bool *profiled = allocate(recording->header.events.count, sizeof *profiled);
    for (size_t i = 0; i < recording->header.events.count; i++)
        profiled[i] = session->events[i].shown;
    struct ctf_source source = {
        .recording = recording,
        .module_map = &session->module_map,
        .profiled = profiled,
        .links = options->joining == JOIN_NONE ? NULL : &links,
        .number_of = number_of,
        .is_wanted = is_wanted,
        .context = session,
        .wall_end = session->search.recorded_until,
        .jobs = options->jobs,
        .progress = &options->progress,
    };
    bool written = ctf_write(options->ctf, &source, error);
    free(profiled);
    links_free(&links);
    return written;
}
