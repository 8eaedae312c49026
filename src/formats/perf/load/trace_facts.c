// Adds to the profile what a decoded Intel PT trace gives besides stacks: call times, totals, and notes that explain
// its gaps to the user.
#include "formats/perf/load/pt_loader.h"

enum { MOST_LISTED = 12 };

static uint32_t name_of_function(const struct perf_loader *loader, const struct pt_loader *pt, uint32_t function)
{
    return builder_frame_at(&loader->builder, &pt->code.functions.items[function].location)->name;
}

static void add_calls(struct perf_loader *loader, const struct pt_loader *pt)
{
    const call_timing *calls = &pt->result.calls;
    for (uint32_t i = 0; i < calls->count; i++)
        if (calls->items[i])
            call_timing_merge(&loader->profile->calls, name_of_function(loader, pt, i), calls->items[i]);
}

static void add_packet_counts(struct hardware_trace *facts, const struct pt_loader *pt)
{
    uint64_t counts[PACKET_END + 1] = {0};
    count_packets(&pt->trace, &pt->segments, counts);
    for (enum packet_kind kind = PACKET_TNT; kind < PACKET_END; kind++)
        if (counts[kind])
            table_entry(&facts->packets, &(const char *){packet_name(kind)})->count += counts[kind];
}

static void add_sums(struct hardware_trace *facts, const struct pt_loader *pt)
{
    const struct pt_result *result = &pt->result;
    facts->size += pt->trace.size;
    facts->instructions += result->instructions;
    facts->traced_time += result->traced_time;
    facts->gap_time += result->gap_time;
    facts->untraced_time += result->untraced_time;
    for (size_t i = 0; i < GAP_CAUSE_COUNT; i++)
        facts->gaps[i] += result->counts.gaps[i];
    uint64_t resolution = MAX(result->traced_time / MAX(result->counts.intervals, 1), 1);
    if (result->traced_time && resolution > facts->resolution) {
        facts->resolution = resolution;
        facts->clock = result->counts.has_cyc ? "CYC" : result->counts.has_mtc ? "MTC" : "TSC";
    }
}

// Returns what the user should call the function's file, or NULL. Looking up the module also warns of a refused file.
static const char *path_of_function(struct perf_loader *loader, const struct pt_loader *pt, uint32_t function)
{
    struct location location = pt->code.functions.items[function].location;
    if (location.kind == LOCATION_JIT)
        return "a jitdump";
    if (location.kind == LOCATION_LABELLED)
        return loader->recording.tasks.files.items[location.source].path;
    if (location.kind != LOCATION_BINARY && location.kind != LOCATION_UNPLACED)
        return NULL;
    if (location.source == KERNEL_BINARY)
        return "the kernel's code";
    uint32_t module = module_builder_binary(&loader->builder.modules, location.source);
    return profile_text(loader->profile, loader->profile->modules.items[module].key.path);
}

// Appends "it needs …", and what to do about each kind.
static void list_needed_files(struct perf_loader *loader, const struct pt_loader *pt, text_buffer *text)
{
    struct profile *profile = loader->profile;
    AUTO_FREE_TABLE TABLE(const char *) paths = {0}; // the profile's strings, so equal paths have equal pointers
    bool has_kernel = false, has_jit = false, has_file = false;
    for_each (problem, &pt->result.counts.problems) {
        if (!problem->is_missing)
            continue;
        struct location location = pt->code.functions.items[problem->function].location;
        bool is_kernel = location.kind == LOCATION_UNPLACED && location.source == KERNEL_BINARY;
        has_kernel |= is_kernel;
        has_jit |= location.kind == LOCATION_JIT;
        has_file |= !is_kernel && location.kind != LOCATION_JIT;
        uint32_t path = profile_string(profile, path_of_function(loader, pt, problem->function));
        table_intern(&paths, &(const char *){profile_text(profile, path)});
    }
    vector_sort(&paths, compare_strings);
    for (size_t i = 0; i < paths.count; i++) {
        vector_push(&profile->trace.needed_files, profile_string(profile, paths.items[i]));
        if (i < MOST_LISTED)
            text_format(text, "%s%s", i ? ", " : "it needs ", paths.items[i]);
    }
    if (paths.count > MOST_LISTED)
        text_format(text, " and %zu more", paths.count - MOST_LISTED);
    text_add(text, has_file ? ". Give " OPTION("symfs") " the files that ran" CLI_ONLY(
                                  ", or run `perflame collect` where they are")
                            : "");
    text_add(text, has_kernel ? ". For the kernel, record with --kcore, or leave it out with -e intel_pt//u" : "");
    text_add(text, has_jit ? ". JIT code must be in a jitdump, as a perf map has no instructions" : "");
}

// Returns the file with the most mismatches between packets and code, or NULL.
static const char *find_suspect(struct perf_loader *loader, const struct pt_loader *pt)
{
    struct suspect {
        const char *path;
        uint64_t mismatches;
    } worst = {0};
    AUTO_FREE_TABLE TABLE(struct suspect) suspects = {0};
    for_each (problem, &pt->result.counts.problems) {
        const char *path = problem->mismatches ? path_of_function(loader, pt, problem->function) : NULL;
        if (path)
            table_entry(&suspects, &path)->mismatches += problem->mismatches;
    }
    for_each (suspect, &suspects)
        if (suspect->mismatches > worst.mismatches ||
            (worst.path && suspect->mismatches == worst.mismatches && strcmp(suspect->path, worst.path) < 0))
            worst = *suspect;
    return worst.path;
}

static void add_cause(text_buffer *text, uint64_t count, const char *what, const char *remedy)
{
    if (count)
        text_format(text, "%s%s %s time%s%s", text->count ? ". Also, " : "", what, with_commas(count).text,
                    plural(count), remedy);
}

static void list_gaps(struct perf_loader *loader, const struct pt_loader *pt, text_buffer *text)
{
    const struct flow_counts *counts = &pt->result.counts;
    list_needed_files(loader, pt, text);
    const char *suspect = find_suspect(loader, pt);
    bool is_wrong_file = suspect && counts->gaps[GAP_MISMATCH] > counts->checks;
    AUTO_FREE char *remedy =
        is_wrong_file
            ? format_string(": %s does not match the file that ran. Give " OPTION("symfs") " that one", suspect)
        : suspect
            ? format_string(", most in %s: the trace is damaged, or that file does not match the one that ran", suspect)
            : copy_string(", where nothing is mapped: the trace is damaged, or records of mappings were lost");
    add_cause(text, counts->gaps[GAP_MISMATCH], "its packets do not fit the code", remedy);
    add_cause(text, counts->gaps[GAP_DAMAGE], "damaged bytes were skipped", ". Copy the file again");
    add_cause(text, counts->gaps[GAP_LOST_DATA], "trace data was lost",
              ", as the buffer was full. Record with a larger one: -m,128M");
    add_cause(text, counts->gaps[GAP_OVERFLOW], "the processor's own buffer overflowed",
              ". Fewer timing packets help: cyc=0, or a higher cyc_thresh");
}

static void note_limits(struct perf_loader *loader, const struct pt_loader *pt)
{
    const struct pt_result *result = &pt->result;
    const struct load_options *options = loader->options;
    const char *name = loader->input->name;
    struct profile *profile = loader->profile;
    if (loader->recording.sample_count && !options->event && !options->calls)
        profile_note(profile, NOTE_NOTICE,
                     "%s: showing its Intel PT trace. With --event it also has %s sample%s of other events", name,
                     with_commas(loader->recording.sample_count).text, plural(loader->recording.sample_count));
    if (pt->trace.lacks_switches && loader->recording.tasks.tasks.count > 2)
        profile_note(profile, NOTE_WARNING,
                     "%s: it has no context switches, so each CPU's trace counts as one thread's. Record with "
                     "--switch-events or --per-thread",
                     name);
    if (options->clock == CLOCK_ON_CPU && result->untraced_time > result->traced_time / 10 &&
        profile->unit.kind == UNIT_NANOSECONDS && !options->diagnose)
        profile_note(
            profile, NOTE_NOTICE,
            "%s: its threads spent another %s untraced, in the kernel or off the CPU. --clock wall shows where", name,
            as_duration(result->untraced_time).text);
    profile->timeline.shortest_span = MAX(profile->timeline.shortest_span, result->min_duration);
    if (result->min_duration > options->min_duration)
        profile_note(profile, NOTE_NOTICE,
                     "%s: it has too many calls to show each, so those under %s are left out of the timeline. "
                     "Choose with --min-duration or --time",
                     name, as_duration(result->min_duration).text);
    if (result->has_too_many_samples)
        profile_note(profile, NOTE_NOTICE,
                     "%s: that period gives too many samples for a timeline, so they are only added up", name);
}

bool pt_loader_describe(struct perf_loader *loader, struct pt_loader *pt, struct error *error)
{
    const struct pt_result *result = &pt->result;
    struct profile *profile = loader->profile;
    const char *name = loader->input->name;
    add_sums(&profile->trace, pt);
    if (loader->options->diagnose)
        add_packet_counts(&profile->trace, pt);
    AUTO_FREE text_buffer causes = {0};
    list_gaps(loader, pt, &causes);
    const char *why =
        causes.count ? causes.items : "it has no instructions. The program may not have run, or a filter left nothing";
    if (result->instructions) {
        add_calls(loader, pt);
        note_limits(loader, pt);
    }
    if (result->instructions && causes.count && result->gap_time)
        profile_note(profile, NOTE_WARNING, "%s: %s of its trace's time (%s) is under [gap]: %s", name,
                     as_percentage(result->gap_time, result->gap_time + result->traced_time).text,
                     as_duration(result->gap_time).text, why);
    else if (result->instructions && causes.count)
        profile_note(profile, NOTE_WARNING, "%s: its trace has gaps: %s", name, why);
    else if (!result->instructions && !pt->is_required)
        profile_note(profile, NOTE_WARNING, "%s: showing its samples, as its Intel PT trace cannot be decoded: %s",
                     name, why);
    else if (!result->instructions)
        error_set_as(error, ERROR_DAMAGED, "%s: its Intel PT trace cannot be decoded: %s", name, why);
    return result->instructions || !pt->is_required;
}
