// The reader of CTF. It converts a trace back to a perf.data, and hands that to perf.data's reader.
#include "base/lines.h"
#include "base/text.h"
#include "formats/ctf/layout.h"
#include "formats/ctf/read.h"
#include "formats/reader.h"
#include "process/location.h"

#include <unistd.h>

static bool has_map_for(const struct search_options *given, uint32_t pid)
{
    for_each (map, &given->maps)
        if (map->pid == pid || map->pid == NONE)
            return true;
    return false;
}

// Runtime frames come last in a map. They are there for Trace Compass, since our reader has their events.
static bool has_only_runtime_frames(const char *path)
{
    CLEANUP(file_close) struct file map = {0};
    if (!file_open(&map, NULL, path))
        return false;
    struct cursor lines = lines_of(map.bytes);
    return is_runtime_address(read_hex_field(&lines));
}

// Adds the symbol files that perflame wrote into the trace, unless the options name others.
static void add_symbol_files(struct search_options *search, const struct search_options *given, const char *trace,
                             struct arena *arena)
{
    const char *folder = arena_format(arena, "%s/" CTF_SYMBOLS, trace);
    AUTO_FREE string_vector paths = {0};
    list_folder(&paths, arena, folder, "*");
    for_each (path, &paths) {
        const char *name = base_name(*path);
        if (equal_strings(name, "kallsyms") && !given->kallsyms && !given->vmlinux)
            search->kallsyms = *path;
        if (!starts_with(name, "perf-") || !ends_with(name, ".map") || has_only_runtime_frames(*path))
            continue;
        uint32_t pid = (uint32_t)strtoul(name + strlen("perf-"), NULL, 10);
        const char *dump = arena_format(arena, "%s/jit-%u.dump", folder, pid);
        if (!has_map_for(given, pid))
            vector_push(&search->maps, (struct map_option){pid, access(dump, R_OK) == 0 ? dump : *path});
    }
}

static void note_findings(struct profile *profile, const char *name, const struct ctf_findings *findings,
                          const struct load_options *options)
{
    if (*findings->damage.message)
        profile_note(profile, NOTE_WARNING, "%s: using the %s events that could be read: %s", name,
                     with_commas(findings->event_count).text, findings->damage.message);
    if (*findings->damage.message && !findings->is_ours)
        profile_note(
            profile, NOTE_WARNING,
            "%s: `perf data convert --all` itself damages a trace at the first thread name or path that is not "
            "ASCII. If there is one, read the perf.data" CLI_ONLY(", or convert it with `perflame convert --to ctf`"),
            name);
    if (findings->is_ours || options->schedule_only)
        return;
    if (findings->has_user_samples && !findings->has_user_frames)
        profile_note(profile, NOTE_WARNING,
                     "%s: perf's conversion has left out its user stacks, as it does for --call-graph dwarf and lbr. "
                     "Read the perf.data" CLI_ONLY(", or convert it with `perflame convert --to ctf`"),
                     name);
    if (findings->has_maps)
        profile_note(profile, NOTE_NOTICE,
                     "%s: perf's conversion has no build ids, so names are right only if the files at the recorded "
                     "paths, or under " CLI_ONLY("--") "symfs, are those that ran",
                     name);
    else
        profile_note(profile, NOTE_NOTICE,
                     "%s: it does not say what was mapped where, which names need. Convert with "
                     "`perf data convert --all`",
                     name);
}

// The user's options, with the trace's own symbol files.
struct trace_options {
    struct load_options load;
    struct arena arena;
};

static void free_trace_options(void *state)
{
    struct trace_options *options = state;
    vector_free(&options->load.search.maps);
    arena_free(&options->arena);
    free(options);
}

static bool load(struct profile *profile, struct input *input, const struct load_options *options, struct error *error)
{
    if (!input->folder && input->path && equal_strings(base_name(input->path), "metadata"))
        input->folder = directory_name(input->path);
    if (!input->folder)
        return fail_as(error, ERROR_NOT_A_PROFILE,
                       "%s: it is just the metadata of a CTF trace. Name the trace's folder", input->name);
    struct file perf_data;
    struct ctf_findings findings;
    struct error cause;
    if (!ctf_read(input->folder, options->search.symfs, &options->progress, &perf_data, &findings, &cause))
        return fail_as(error, cause.code, "%s: %s", input->name, cause.message);
    note_findings(profile, input->name, &findings, options);
    perf_data.status.st_mtim = (struct timespec){0}; // the copy's date is not the recording's
    file_close(input->files.items);
    input->files.items[0] = perf_data;

    struct trace_options *own = allocate(1, sizeof *own);
    own->load = *options;
    memset(&own->load.search.maps, 0, sizeof own->load.search.maps);
    for_each (map, &options->search.maps)
        vector_push(&own->load.search.maps, *map);
    add_symbol_files(&own->load.search, &options->search, input->folder, &own->arena);
    bool loaded = perf_data_format.load(profile, input, &own->load, error);
    import_release(profile, options, own, free_trace_options);
    return loaded;
}

const struct format_reader ctf_format = {is_ctf_metadata, load};
