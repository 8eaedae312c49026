#include "formats/import.h"

#include "analysis/filter.h"
#include "analysis/slow_calls.h"
#include "formats/foreign.h"
#include "formats/perf/header.h"
#include "formats/table.h"
#include "profile/bursts.h"
#include "profile/timeline_sort.h"

static bool looks_like_text(struct bytes bytes)
{
    return !memchr(bytes.data, 0, MIN(bytes.size, 512));
}

static bool explain_unknown(const struct input *input, struct error *error)
{
    struct bytes bytes = input->files.items[0].bytes;
    if (input->damaged_compression && bytes.size < PIPE_HEADER_SIZE)
        return fail_as(error, ERROR_DAMAGED, "%s: its compressed data is damaged. Copy it again", input->name);
    if (bytes.size == 0)
        return fail_as(error, ERROR_NOT_A_PROFILE,
                       "%s: it is empty. The recorder may have failed to start: record again", input->name);
    if (bytes_start_with(bytes, "PERFFILE"))
        return fail_as(error, ERROR_NOT_A_PROFILE, "%s: it is from a perf older than 3.3, whose format we do not read",
                       input->name);
    const char *kind = bytes_start_with(bytes, ELFMAG) ? "a program (ELF)"
                       : looks_like_text(bytes)        ? "text without samples or stacks"
                                                       : "of an unknown format";
    return fail_as(error, ERROR_NOT_A_PROFILE,
                   "%s: it is not a profile: it is %s. Name a perf.data, the text of `perf script`, folded stacks, "
                   "the stacks that bpftrace, bcc or DTrace print, a pprof, Firefox, speedscope or V8 profile, "
                   "or the folder of a CTF trace",
                   input->name, kind);
}

static bool load(struct profile *profile, struct input *input, const struct load_options *options, struct error *error)
{
    const struct foreign_format *foreign = foreign_format_of(input->files.items[0].bytes);
    if (foreign && !perf_data_format.recognises(input->files.items[0].bytes))
        return fail_as(error, ERROR_NOT_A_PROFILE, "%s: it looks like %s, which we do not read. %s", input->name,
                       foreign->name, foreign->remedy ? foreign->remedy : "Convert it to folded stacks");
    for (const struct format *format = format_table; format->name; format++) {
        if (!format->reader || !format->reader->recognises(input->files.items[0].bytes))
            continue;
        if (options->collect && !format->can_collect)
            return fail_as(error, ERROR_INVALID_OPTION,
                           "%s: collect saves files only for a perf.data or a CTF trace. To pass this profile on with "
                           "its names, use `perflame convert`",
                           input->name);
        if (options->waits != WAITS_ALONE && !format->can_collect)
            return fail_as(error, ERROR_INVALID_OPTION,
                           "%s: it has no wake-ups or locks. Those are in the perf.data of `perflame record --sched`",
                           input->name);
        if (options->selection.calls.is_given && !format->can_collect)
            return fail_as(error, ERROR_INVALID_OPTION,
                           "%s: it has no timed calls. --slower-than needs the perf.data of `perflame record --trace "
                           "FUNCTION`, or of Intel PT",
                           input->name);
        if (input->damaged_compression)
            profile_note(profile, NOTE_WARNING, "%s: its compressed data is damaged or cut short; using what unpacks",
                         input->name);
        return format->reader->load(profile, input, options, error) && profile_check_total(profile, input->name, error);
    }
    return explain_unknown(input, error);
}

// Nothing in a sample tells one goroutine or fiber from another, but its stack shows whether it is in such a call.
static bool load_own_stacks(struct profile *profile, struct input *input, const struct load_options *options,
                            const char *functions, struct error *error)
{
    AUTO_FREE struct amount *amounts = allocate(profile->samples.count, sizeof *amounts);
    struct earlier_samples earlier = {amounts, profile->samples.count, profile->timeline.samples.count};
    for (size_t i = 0; i < earlier.count; i++)
        amounts[i] = profile->samples.items[i].amount;
    if (!load(profile, input, options, error))
        return false;
    profile_note(
        profile, NOTE_NOTICE,
        "%s: goroutines or fibers made these calls, so only the stacks that have the function are kept, on the "
        "thread that began the call",
        input->name);
    return profile_focus_added(profile, &earlier, functions, error);
}

// Unless `functions` is NULL, it is a pattern that the input's stacks must match.
static bool import_selection(struct profile *profile, struct input *input, const struct load_options *options,
                             const char *functions, struct error *error)
{
    struct timeline *timeline = &profile->timeline;
    uint64_t samples = options->timeline ? profile_total(profile).count : 0;
    size_t timed = timeline->samples.count + timeline->spans.count;
    struct timeline_position position = {timeline->spans.count, timeline->schedule.count};
    bool loaded =
        functions ? load_own_stacks(profile, input, options, functions, error) : load(profile, input, options, error);
    if (!progress_check(&options->progress, error)) // whatever the reader made of stopping early
        return false;
    if (loaded && profile->shortage)
        return fail(error, "cannot read %s. Raise `ulimit -v` or `ulimit -n`",
                    profile_text(profile, profile->shortage));
    if (!loaded || !options->timeline)
        return loaded;
    if (options->selection.windows)
        timeline_keep_windows(profile, position, options->selection.windows);
    timeline->shortest_span = MAX(timeline->shortest_span, options->min_duration);
    profile->lacks_times |=
        timeline->samples.count + timeline->spans.count == timed && profile_total(profile).count > samples;
    if (profile->lacks_times)
        timeline_free(timeline);
    timeline_sort(profile);
    timeline_find_durations(profile);
    return true;
}

// Reads the input for its calls alone. A reader may change its input, so that is opened again, unless it was a pipe.
static bool find_calls(struct profile *calls, struct input *input, const struct load_options *options,
                       struct error *error)
{
    struct load_options own = {
        .selection = options->selection,
        .search = options->search,
        .tiers = options->tiers,
        .timeline = true,
        .calls = true,
        .min_duration = options->selection.calls.wants_ordinary, // Any minimum lets the timeline hold more calls.
        .jobs = options->jobs,
        .progress = options->progress,
    };
    memset(&own.selection.cpus, 0, sizeof own.selection.cpus); // A call may move between them.
    CLEANUP(input_close) struct input again = {0};
    return (!input->path || input_open(&again, input->path, &options->progress, error)) &&
           import_selection(calls, input->path ? &again : input, &own, NULL, error);
}

// These last as long as the reader's state does.
struct call_options {
    struct load_options load;
    struct chosen_calls chosen;
};

static void free_call_options(void *state)
{
    chosen_calls_free(&((struct call_options *)state)->chosen);
    free(state);
}

static bool find_windows(struct profile *profile, struct input *input, struct call_options *own, struct error *error)
{
    const struct call_choice *choice = &own->load.selection.calls;
    CLEANUP(profile_free) struct profile calls;
    profile_init(&calls);
    struct error cause;
    if (!find_calls(&calls, input, &own->load, error))
        return false;
    if (!choose_calls(&own->chosen, &calls, choice, &cause))
        return fail_as(error, cause.code, "%s: %s", input->name, cause.message);
    // Lost probes bear on the choice, and a reader that needs no timeline will not look at them again.
    for_each (note, &calls.notes)
        if (note->level == NOTE_WARNING && calls.probes.functions.count)
            profile_note(profile, NOTE_WARNING, "%s", profile_text(&calls, note->text));
    own->load.selection.windows = &own->chosen.windows;
    profile->chosen_calls += own->chosen.count;
    AUTO_FREE char *of_several = format_string("%s calls of several inputs", with_commas(profile->chosen_calls).text);
    profile->call_choice = profile_string(profile, profile->call_choice ? of_several : own->chosen.description.items);
    profile_note(profile, NOTE_NOTICE, "%s: keeping %s%s", input->name, own->chosen.description.items,
                 calls.trace.size && !choice->functions ? ". --calls-of FUNCTION names the calls to choose from" : "");
    if (calls.timeline.shortest_span > (choice->wants_ordinary ? 1 : own->chosen.threshold + 1))
        profile_note(
            profile, NOTE_WARNING,
            "%s: it has too many calls to keep each, so none under %s is chosen. Keep fewer with --time or --tid",
            input->name, as_duration(calls.timeline.shortest_span).text);
    return true;
}

// Calls are slow on the wall clock, so their samples on a CPU may be the smaller part of the story.
static void note_waits(struct profile *profile, const char *name, const struct call_options *own, struct amount before)
{
    enum { FEWEST_MISSING_SAMPLES = 5 };
    const struct load_options *options = &own->load;
    struct amount after = profile_total(profile);
    uint64_t running = after.weight - before.weight, count = after.count - before.count;
    uint64_t all = call_windows_time(&own->chosen.windows), missing = all - MIN(running, all);
    bool has_all_running_time = options->clock == CLOCK_ON_CPU && profile->unit.kind == UNIT_NANOSECONDS &&
                                !options->event && !options->calls && !options->selection.cpus.count &&
                                !options->selection.by_time && !own->chosen.functions.count && !profile->trace.size;
    if (has_all_running_time && count && missing > all / 4 && missing > FEWEST_MISSING_SAMPLES * (running / count))
        profile_note(profile, NOTE_NOTICE,
                     "%s: those calls took %s, but only %s on a CPU. For their waits, record with --off-cpu and give "
                     "--clock wall",
                     name, as_duration(all).text, as_duration(running).text);
}

bool import_input(struct profile *profile, struct input *input, const struct load_options *options, struct error *error)
{
    if (!options->selection.calls.is_given)
        return import_selection(profile, input, options, NULL, error);
    struct call_options *own = allocate(1, sizeof *own);
    own->load = *options;
    struct amount before = profile_total(profile);
    bool loaded = find_windows(profile, input, own, error) &&
                  import_selection(profile, input, &own->load, own->chosen.functions.items, error);
    if (loaded && !options->selection.calls.wants_ordinary)
        note_waits(profile, input->name, own, before);
    import_release(profile, options, own, free_call_options);
    return loaded;
}

static void close_input(void *input)
{
    input_close(input);
    free(input);
}

bool import_profile(struct profile *profile, const char *path, const struct load_options *options, struct error *error)
{
    struct input *input = allocate(1, sizeof *input);
    bool loaded = input_open(input, path, &options->progress, error) && import_input(profile, input, options, error);
    import_release(profile, options, input, close_input);
    return loaded;
}
