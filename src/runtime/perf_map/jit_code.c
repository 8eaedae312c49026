#include "runtime/perf_map/jit_code.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/system.h"
#include "base/text.h"

#include <dirent.h>

uint32_t innermost_pid(uint32_t pid)
{
    AUTO_FREE char *pids = process_status(pid, "NSpid");
    const char *last = pids && strrchr(pids, '\t') ? strrchr(pids, '\t') : pids;
    return last ? (uint32_t)strtoul(last, NULL, 10) : NONE;
}

// Sorts the regions and joins those that overlap.
static void merge_regions(struct jit_code *jit)
{
    vector_sort_by_number(&jit->regions);
    size_t count = 0;
    for_each (region, &jit->regions) {
        if (count && region->start <= jit->regions.items[count - 1].end)
            jit->regions.items[count - 1].end = MAX(jit->regions.items[count - 1].end, region->end);
        else
            jit->regions.items[count++] = *region;
    }
    jit->regions.count = count;
}

static bool is_own_map(const struct jit_code *jit, const struct file *map)
{
    return perf_map_touches(map->bytes, jit->regions.items, jit->regions.count);
}

enum trust { TRUST_NAME, TRUST_NAME_IF_FRESH, TRUST_ADDRESSES };

// Uses the map at this path, unless one has been found or this one is another process's. Frees `path`.
static void try_map(struct jit_code *jit, const char *root, char *path, enum trust trust)
{
    if (!jit->place && search_log_open_text(&jit->log, &jit->map, root, path)) {
        char *place = search_log_place(root, path);
        // Pids are reused, and nobody removes old maps from /tmp.
        bool stale = trust == TRUST_NAME_IF_FRESH && jit->is_young &&
                     nanoseconds_of(jit->map.status.st_mtim) < jit->search->recorded_from;
        if (trust == TRUST_ADDRESSES ? is_own_map(jit, &jit->map) : !stale) {
            jit->place = place;
        } else {
            search_log_note(&jit->log, stale ? SEARCH_LOG_REFUSAL : SEARCH_LOG_MISS, place,
                            stale ? "it is older than the process, so it is that of an earlier one with the same pid"
                                  : "its addresses are another process's");
            file_close(&jit->map);
            free(place);
        }
    }
    free(path);
}

// In a container the map is named after a pid that the recording does not have. Its addresses can still tell.
static void try_only_fitting_map(struct jit_code *jit, const char *root)
{
    int descriptor = jit->place || !jit->regions.count ? -1 : open_directory(root, "/tmp");
    DIR *directory = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!directory)
        return;
    char *fitting = NULL;
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char *path = format_string("/tmp/%s", entry->d_name);
        struct file map = {0};
        bool fits = starts_with(path, "/tmp/perf-") && ends_with(path, ".map") && file_open(&map, root, path) &&
                    is_own_map(jit, &map);
        file_close(&map);
        if (fits && count++ == 0)
            fitting = path;
        else
            free(path);
    }
    closedir(directory);
    if (count == 1)
        try_map(jit, root, fitting, TRUST_NAME);
    else
        free(fitting);
    if (count > 1)
        search_log_note(&jit->log, SEARCH_LOG_REFUSAL, root,
                        "several perf maps in its /tmp fit. Choose one with --map PID:FILE");
}

static void find_map(struct jit_code *jit, const char *live_root)
{
    const struct search_options *options = jit->search->options;
    for_each (map, &options->maps)
        if (map->pid == jit->pid)
            try_map(jit, NULL, copy_string(map->path), TRUST_NAME);
    for_each (map, &options->maps)
        if (map->pid == NONE)
            try_map(jit, NULL, copy_string(map->path), TRUST_ADDRESSES);
    if (jit->search->symbols_folder)
        try_map(jit, jit->search->symbols_folder, format_string("jit/perf-%u.map", jit->pid), TRUST_NAME);
    if (options->symfs)
        try_map(jit, options->symfs, format_string("/tmp/perf-%u.map", jit->pid), TRUST_NAME);
    uint32_t inner = jit->place || !jit->regions.count ? NONE : innermost_pid(jit->pid);
    if (inner != NONE)
        try_map(jit, live_root, format_string("/tmp/perf-%u.map", inner), TRUST_ADDRESSES);
    try_map(jit, NULL, format_string("/tmp/perf-%u.map", jit->pid), TRUST_NAME_IF_FRESH);
    for_each (map, &options->maps)
        if (map->pid == NONE)
            try_map(jit, NULL, copy_string(map->path), TRUST_NAME);
    if (options->symfs)
        try_only_fitting_map(jit, options->symfs);
}

static void read_map(struct jit_code *jit)
{
    // A dump that --map names is known by its magic number.
    if (bytes_start_with(jit->map.bytes, "DTiJ") || bytes_start_with(jit->map.bytes, "JiTD")) {
        const char *damage = jit_table_add_dump(&jit->table, jit->map.bytes, jit->monotonic);
        if (damage)
            search_log_note(&jit->log, SEARCH_LOG_DAMAGE, jit->place, damage);
        return;
    }
    struct perf_map_errors errors = jit_table_add_map(&jit->table, jit->map.bytes);
    if (!errors.bad_lines)
        return;
    AUTO_FREE char *damage =
        format_string("%zu line%s not of the form START SIZE NAME, first line %zu", errors.bad_lines,
                      errors.bad_lines == 1 ? " is" : "s are", errors.first_bad_line);
    search_log_note(&jit->log, SEARCH_LOG_DAMAGE, jit->place, damage);
}

// Anyone can put a link in /tmp, so a file that names no code is not one to collect.
static void use_if_it_named(struct jit_code *jit, size_t known, const char *entry_name, const struct file *file)
{
    if (jit->table.functions.count > known)
        search_log_use(&jit->log, entry_name, file);
}

static void read_dump(struct jit_code *jit, const char *live_root)
{
    AUTO_FREE char *entry_name = format_string("jit/jit-%u.dump", jit->pid);
    const char *places[][2] = {
        {jit->search->symbols_folder, entry_name},
        {jit->search->options->symfs, jit->dump_path},
        {live_root, jit->dump_path},
        {"/", jit->dump_path},
    };
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!places[i][0] || !search_log_open(&jit->log, &jit->dump, places[i][0], places[i][1]))
            continue;
        free(jit->place);
        jit->place = search_log_place(places[i][0], places[i][1]);
        size_t known = jit->table.functions.count;
        const char *damage = jit_table_add_dump(&jit->table, jit->dump.bytes, jit->monotonic);
        use_if_it_named(jit, known, entry_name, &jit->dump);
        if (damage)
            search_log_note(&jit->log, SEARCH_LOG_DAMAGE, jit->place, damage);
        break;
    }
}

const struct jit_table *jit_code_table(struct jit_code *jit)
{
    if (!jit->search->while_recording && once_begin(&jit->sought)) {
        AUTO_FREE char *live_root = format_string("/proc/%u/root", jit->pid);
        merge_regions(jit);
        find_map(jit, live_root);
        if (jit->place)
            read_map(jit);
        AUTO_FREE char *entry_name = format_string("jit/perf-%u.map", jit->pid);
        use_if_it_named(jit, 0, entry_name, &jit->map);
        if (jit->dump_path)
            read_dump(jit, live_root);
        if (jit->table.lost_history)
            search_log_note(
                &jit->log, SEARCH_LOG_DAMAGE, jit->place,
                "its clock is not the recording's, so a reused address has only its last name. Record with -k mono");
        jit_table_finish(&jit->table);
        once_end(&jit->sought);
    }
    return &jit->table;
}

void jit_code_free(struct jit_code *jit)
{
    vector_free(&jit->regions);
    search_log_free(&jit->log);
    file_close(&jit->map);
    file_close(&jit->dump);
    free(jit->place);
    jit_table_free(&jit->table);
}
