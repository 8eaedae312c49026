#include "formats/perf/load/load.h"

#include "base/clock.h"
#include "formats/perf/load/collect.h"
#include "formats/perf/load/events.h"
#include "formats/perf/load/probed_calls.h"
#include "formats/perf/load/pt_loader.h"
#include "formats/perf/load/samples.h"
#include "formats/perf/load/timeline.h"
#include "formats/perf/load/waits.h"
#include "profile/command.h"
#include "symbols/symbols_folder.h"

#include <fcntl.h>

// Files are stamped to the tick.
#define LEAST_DATABLE_TIME (50 * NANOSECONDS_PER_MILLISECOND)

// Only our recorder stores the shareable form. For other recordings, it is judged by the files that exist now.
static void derive_command(struct perf_header *header, const struct input *input)
{
    if (header->command || !header->command_line.count)
        return;
    AUTO_FREE char *folder = input->path ? directory_name(input->path) : NULL;
    AUTO_FREE text_buffer command = {0};
    command_add_shareable(&command, &header->command_line, folder);
    header->command = arena_copy_string(&header->arena, text_string(&command));
}

static bool open_recording(struct perf_loader *loader, struct input *input, struct error *error)
{
    struct error cause;
    if (!perf_header_read(&loader->recording.header, input->files.items[0].bytes, &cause))
        return fail_as(error, cause.code, "%s: %s", input->name, cause.message);
    if ((input->folder || loader->recording.header.is_folder_head) && !input_add_parts(input, error))
        return false;
    loader->recording.follows_switches = loader->options->clock != CLOCK_ON_CPU || loader->options->timeline;
    loader->recording.finds_bursts =
        loader->options->clock == CLOCK_WALL || loader->options->waits == WAITS_WITH_WAKERS;
    recording_scan(&loader->recording, input->files.items, input->files.count, loader->options->jobs,
                   &loader->options->progress);
    derive_command(&loader->recording.header, input);
    return true;
}

static void warn_of_damage(const struct perf_loader *loader)
{
    const struct recording *recording = &loader->recording;
    const char *name = loader->input->name;
    bool is_trace = recording->has_aux_trace && !recording->sample_count;
    AUTO_FREE char *kept = is_trace ? copy_string("trace as far as it goes")
                                    : format_string("%s whole samples", with_commas(recording->sample_count).text);
    if (recording->header.unfinished && (recording->sample_count || is_trace))
        profile_note(loader->profile, NOTE_WARNING,
                     "%s: the recorder was killed or still runs, so the file is unfinished. Using its %s", name, kept);
    else if (recording->header.cut_short || recording->source.ends_in_record)
        profile_note(loader->profile, NOTE_WARNING, "%s: it is cut short. Using its %s", name, kept);
    if (recording->source.damaged_size)
        profile_note(loader->profile, NOTE_WARNING, "%s: it is damaged. Skipped %s bytes, and using %s", name,
                     with_commas(recording->source.damaged_size).text, kept);
}

static bool check_samples(const struct perf_loader *loader, struct error *error)
{
    const struct recording *recording = &loader->recording;
    for_each (event, &recording->header.events)
        if (event->sample_count || recording->off_cpu.intervals.count || recording->header.unsampled.count)
            return true;
    bool is_damaged = recording->header.cut_short || recording->source.ends_in_record ||
                      recording->source.damaged_size || recording->unreadable_count;
    const char *cause =
        recording->header.is_counts_only ? "it holds the counts of `perf stat record`. Use `perf record`"
        : loader->has_pt_trace && loader->options->ignores_traces
            ? "it holds only an Intel PT trace, which does not become CTF. Convert to chrome or firefox"
        : loader->has_pt_trace     ? "it holds only an Intel PT trace. Leave " OPTION("event") " out"
        : recording->has_aux_trace ? "it holds only a hardware trace that is not Intel PT, and is not decoded"
        : recording->header.is_folder_head && loader->input->files.count == 1
            ? "the data.N files that belong beside it are missing"
        : is_damaged ? "it is cut short or damaged before the first. Copy or record it again"
        : recording->heap.is_present
            ? "the program was too brief, and allocated too little. Record for longer" CLI_ONLY(", or with --heap=4K")
            : "the program was idle or too brief, or the event never happened. Record for longer" CLI_ONLY(
                  ", or raise -F");
    return fail_as(error, is_damaged ? ERROR_DAMAGED : ERROR_NO_SAMPLES, "%s: it has no samples: %s",
                   loader->input->name, cause);
}

// By the recording's own clock if it has one, else by when the file was made and last written.
static void date_recording(struct perf_loader *loader)
{
    const struct recording *recording = &loader->recording;
    const struct stat *status = &loader->input->files.items[0].status;
    struct search_context *search = &loader->search;
    uint64_t last = MAX(recording->last_time, recording->tasks.last_time), written = nanoseconds_of(status->st_mtim);
    search->recorded_until = status->st_nlink ? written : 0; // a copy of a pipe has no name
    struct statx details;
    if (recording->ordered_by_time && loader->input->path &&
        statx(AT_FDCWD, loader->input->path, 0, STATX_BTIME, &details) == 0 && details.stx_mask & STATX_BTIME) {
        uint64_t born = nanoseconds_of((struct timespec){details.stx_btime.tv_sec, details.stx_btime.tv_nsec});
        // A copy is written faster than that.
        if (born < written && written - born >= (last - recording->first_time) / 10 * 9 &&
            last - recording->first_time > LEAST_DATABLE_TIME) {
            search->recorded_from = born;
            search->wall_offset = written - last;
        }
    }
    if (recording->header.wall_clock && last >= recording->header.wall_clock_reference && !search->recorded_from)
        search->recorded_until = recording->header.wall_clock + (last - recording->header.wall_clock_reference);
}

static const char *find_symbols_folder(struct perf_loader *loader)
{
    AUTO_FREE char *folder = loader->input->path ? symbols_folder_path_of(loader->input->path) : NULL;
    enum symbols_folder_state state =
        folder ? symbols_folder_check(folder, loader->recording.fingerprint) : SYMBOLS_FOLDER_ABSENT;
    AUTO_FREE char *former =
        state == SYMBOLS_FOLDER_FOREIGN || (folder && state == SYMBOLS_FOLDER_ABSENT)
            ? symbols_folder_find_by_fingerprint(loader->input->path, loader->recording.fingerprint)
            : NULL;
    if (former || state == SYMBOLS_FOLDER_USABLE)
        return arena_copy_string(&loader->arena, former ? former : folder);
    if (state == SYMBOLS_FOLDER_TOO_NEW)
        profile_note(loader->profile, NOTE_WARNING, "not using %s: a newer perflame wrote it. Upgrade", folder);
    else if (state == SYMBOLS_FOLDER_UNREADABLE)
        profile_note(loader->profile, NOTE_WARNING,
                     "not using %s: permission denied. If root recorded it, run `sudo chown -R $USER %s`", folder,
                     folder);
    else if (state == SYMBOLS_FOLDER_FOREIGN && !loader->options->collect)
        profile_note(loader->profile, NOTE_WARNING,
                     "not using %s: it is another recording's" CLI_ONLY(". Run `perflame collect` again, or delete it"),
                     folder);
    return NULL;
}

static void prepare_search(struct perf_loader *loader)
{
    const struct perf_header *header = &loader->recording.header;
    const char *home = getenv("HOME"), *cache = getenv("PERF_BUILDID_DIR");
    loader->search = (struct search_context){
        .options = &loader->options->search,
        .symbols_folder = find_symbols_folder(loader),
        .perf_cache = cache || !home ? cache : arena_format(&loader->arena, "%s/.debug", home),
        .folder = loader->input->folder,
        .kernel_release = header->kernel_release,
        .host = header->host,
    };
    date_recording(loader);
    struct build_id kernel_id = {0};
    for_each (recorded, &header->build_ids)
        if (equal_strings(recorded->path, KERNEL_NAME))
            kernel_id = recorded->id;
    const struct perf_event *first = header->events.items;
    bool monotonic = loader->recording.ordered_by_time && perf_event_has(first, ATTRIBUTE_USE_CLOCKID) &&
                     first->clock == CLOCK_MONOTONIC;
    module_map_init(&loader->module_map, &loader->recording.tasks, &loader->search, &kernel_id, monotonic);
    module_map_update(&loader->module_map);
    loader->search.same_kernel =
        is_running_kernel(&loader->module_map.kernel.image->identity.build_id, header->kernel_release);
    // A trace shows by itself whether this machine's vdso fits, so that is worth a try where nothing speaks against it.
    loader->search.same_kernel |= loader->has_pt_trace && !loader->recording.sample_count && !header->kernel_release &&
                                  !loader->module_map.kernel.image->identity.build_id.size;
}

static void describe_recording(struct perf_loader *loader, uint64_t unreadable)
{
    const struct recording *recording = &loader->recording;
    struct profile *profile = loader->profile;
    if (!profile->command) {
        profile->command = profile_string(profile, recording->header.command);
        profile->host = profile_string(profile, recording->header.host);
    }
    for_each (job, &recording->header.job_files) {
        struct process_files_key key = {job->pid, profile_string(profile, job->name)};
        table_entry(&profile->process_files, &key)->files = profile_string(profile, job->files);
    }
    bool is_incomplete = recording->header.cut_short || recording->header.unfinished ||
                         recording->source.ends_in_record || recording->source.damaged_size;
    profile->is_incomplete |= is_incomplete;
    profile->has_crashed |= recording->header.has_crashed;
    profile->whole_runs += command_is_whole_run(&recording->header.command_line) &&
                           !recording->header.was_interrupted && !is_incomplete &&
                           !loader->options->selection.by_time && !loader->options->selection.windows;
    profile->duration += recording->last_time - recording->first_time;
    uint64_t until = loader->search.recorded_until, length = recording->last_time - recording->first_time;
    timeline_cover(&profile->timeline, recording->first_time, recording->last_time,
                   until > length ? until - length : 0);
    profile->lost_samples += recording->lost_samples;
    profile->throttles += recording->throttles;
    unreadable += recording->damaged_counters;
    if (unreadable)
        profile_note(profile, NOTE_WARNING, "%s: skipped %s damaged sample%s", loader->input->name,
                     with_commas(unreadable).text, plural(unreadable));
    if (loader->search.debuginfod.failure)
        profile_note(profile, NOTE_WARNING, "debuginfod, which DEBUGINFOD_URLS asks for: %s",
                     loader->search.debuginfod.failure);
    if (loader->options->selection.by_time && profile->samples.count == 0 && !profile->calls.count)
        profile_note(profile, NOTE_NOTICE, "%s: its samples run from %.6f to %.6f", loader->input->name,
                     (double)recording->first_time / 1e9, (double)recording->last_time / 1e9);
}

static void close_loader(void *state)
{
    struct perf_loader *loader = state;
    builder_free(&loader->builder);
    links_free(&loader->links);
    free(loader->events);
    module_map_free(&loader->module_map);
    debuginfod_free(&loader->search.debuginfod);
    recording_free(&loader->recording);
    arena_free(&loader->arena);
    free(loader);
}

struct perf_loader *perf_loader_of(const struct profile *profile)
{
    for_each (input, &profile->open_inputs)
        if (input->close == close_loader)
            return input->state;
    return NULL;
}

static bool load_schedule(struct perf_loader *loader, struct error *error)
{
    const struct perf_header *header = &loader->recording.header;
    warn_of_damage(loader);
    if (loader->options->selection.cpus.count && header->events.count &&
        !(header->events.items[0].sample_type & PERF_SAMPLE_CPU))
        return fail_as(error, ERROR_INVALID_OPTION,
                       "%s: it does not say which CPU a thread ran on. For --cpu, record with --sample-cpu",
                       loader->input->name);
    loader->builder.context.times = selection_times(&loader->options->selection, loader->recording.first_time);
    perf_complete_timeline(loader);
    return true;
}

// The table of calls needs no samples.
static bool load_probed_calls(struct perf_loader *loader, struct error *error)
{
    if (loader->options->selection.cpus.count)
        return fail_as(error, ERROR_INVALID_OPTION, "%s: a call may run on several CPUs, so --cpu does not apply",
                       loader->input->name);
    warn_of_damage(loader);
    loader->builder.context.times = selection_times(&loader->options->selection, loader->recording.first_time);
    perf_add_probed_calls(loader);
    describe_recording(loader, 0);
    return true;
}

static bool load_stacks(struct perf_loader *loader, struct error *error)
{
    CLEANUP(pt_loader_free) struct pt_loader pt = {0};
    const struct load_options *options = loader->options;
    struct builder_context *context = &loader->builder.context;
    if (options->calls && !loader->recording.has_aux_trace && perf_has_probed_calls(loader))
        return load_probed_calls(loader, error);
    if (!perf_check_wait_events(loader, error) || !pt_loader_prepare(loader, &pt, error) ||
        (!pt.is_wanted && !check_samples(loader, error)))
        return false;
    warn_of_damage(loader);
    context->times = selection_times(&options->selection, loader->recording.first_time);
    context->expected_samples = loader->recording.sample_count;
    context->links = options->joining == JOIN_INFERRED ? &loader->links : NULL;
    prepare_search(loader);
    loader->module_map.keeps_jit_offsets = options->addresses && options->keeps_inputs && !pt.is_wanted;
    if (pt.is_wanted && !pt_loader_decode(loader, &pt, error))
        return false;
    // Samples stand in for a trace that cannot be decoded, and their files are to be collected too.
    bool trace_suffices = pt.is_wanted && (pt.result.instructions ? !options->collect || !loader->recording.sample_count
                                                                  : pt.is_required);
    if (!trace_suffices && !perf_choose_events(loader, error))
        return false;
    uint64_t unreadable = trace_suffices ? 0 : perf_add_samples(loader);
    AUTO_FREE wait_event_vector wait_events = {0};
    if (options->waits != WAITS_ALONE)
        perf_collect_wait_events(loader, &wait_events);
    if (!progress_check(&options->progress, error))
        return false;
    builder_finish(&loader->builder);
    if (options->waits != WAITS_ALONE && !perf_add_waits(loader, &wait_events, error))
        return false;
    if (pt.is_wanted && !pt_loader_describe(loader, &pt, error))
        return false;
    if (context->keeps_times && options->timeline)
        perf_complete_timeline(loader);
    if (context->keeps_times && !trace_suffices && perf_has_probed_calls(loader))
        perf_add_probed_calls(loader);
    describe_recording(loader, unreadable);
    return !options->collect || perf_collect_files(loader, error);
}

static bool load(struct profile *profile, struct input *input, const struct load_options *options, struct error *error)
{
    struct perf_loader *loader = allocate(1, sizeof *loader);
    *loader = (struct perf_loader){profile, input, options, .module_map.tasks = &loader->recording.tasks};
    builder_init(&loader->builder,
                 (struct builder_context){profile, options, input->name, .module_map = &loader->module_map,
                                          .runtime_frames = &loader->recording.header.runtime_frames});
    bool loaded = open_recording(loader, input, error) &&
                  (options->schedule_only ? load_schedule(loader, error) : load_stacks(loader, error));
    import_release(profile, options, loader, close_loader);
    return loaded;
}

const struct format_reader perf_data_format = {is_perf_data, load};
