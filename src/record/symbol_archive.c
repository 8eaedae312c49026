#include "record/symbol_archive.h"

#include "formats/perf/fingerprint.h"
#include "formats/perf/writer.h"
#include "object/dwarf/ranges.h"
#include "record/inherited.h"
#include "record/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

// The skeletons of split units are tiny, so debug info that is larger than this has few of them.
enum { LARGEST_SKELETONS = 64 << 20 };

void symbol_archive_init(struct symbol_archive *archive, struct recording *recording, struct module_map *module_map,
                         const struct logger *logger)
{
    *archive = (struct symbol_archive){.recording = recording,
                                       .module_map = module_map,
                                       .logger = logger,
                                       .lock = PTHREAD_MUTEX_INITIALIZER,
                                       .wakeup = PTHREAD_COND_INITIALIZER};
}

static void note_failure(struct symbol_archive *archive, const struct error *error)
{
    if (!archive->has_failed)
        archive->failure = *error;
    archive->has_failed = true;
}

// Opens the symbols folder on the first call. Returns whether it is open.
static bool open_symbols_folder(struct symbol_archive *archive)
{
    if (archive->symbols.path || archive->has_failed)
        return archive->symbols.path != NULL;
    struct error error;
    bool opened =
        (symbols_folder_set_aside(archive->output, fingerprint_matches_file) ||
         fail(&error, "%s.symbols: it is another recording's, and cannot be moved aside: %s", archive->output,
              strerror(errno))) &&
        symbols_folder_open(&archive->symbols, archive->output, archive->fingerprint, fingerprint_matches_file, &error);
    if (opened) {
        snapshot_cache_open(&archive->cache, &archive->symbols);
    } else {
        symbols_folder_close(&archive->symbols);
        note_failure(archive, &error);
    }
    return opened;
}

// This machine's debug packages stay where they are.
static void save_file(struct symbol_archive *archive, const struct binary *binary, const char *role,
                      const struct elf *elf)
{
    if (!elf || (elf != binary->code && starts_with(elf->path, "/usr/lib/debug/")))
        return;
    AUTO_FREE char *name = binary_entry_name(binary, role);
    const char *path = elf == binary->code ? binary->identity.path : elf->path;
    struct error error;
    enum snapshot_result result = snapshot_take(&archive->symbols, &archive->cache, name, elf, &error);
    if (result == SNAPSHOT_FAILED)
        note_failure(archive, &error);
    else if (result == SNAPSHOT_CHANGED)
        vector_push(&archive->overwritten, (struct overwritten_file){copy_string(name), path});
    else if (result == SNAPSHOT_PARTIAL)
        archive->logger->notice("%s is large, so only its symbols are saved. To keep its inlined frames and lines too, "
                                "run `perflame collect %s` before it changes",
                                path, archive->output);
}

static void save_binary(struct symbol_archive *archive, struct binary *binary)
{
    if (!open_symbols_folder(archive))
        return;
    save_file(archive, binary, "binary", binary->code);
    if (binary_debug(binary) != binary->code)
        save_file(archive, binary, "debug", binary->debug);
    save_file(archive, binary, "supplement", binary->supplement);
    save_file(archive, binary, "package", binary->package);
}

static void save_kallsyms(struct symbol_archive *archive, struct bytes text)
{
    struct error error;
    if (open_symbols_folder(archive) && !symbols_folder_add(&archive->symbols, "kallsyms", text, &error))
        note_failure(archive, &error);
}

// Call this with the lock held. Returns whether there was anything to do.
static bool save_wanted_kernel(struct symbol_archive *archive)
{
    if (archive->is_closing || archive->saved_kernel == archive->wanted_kernel)
        return false;
    bool has_modules = (archive->saved_kernel = archive->wanted_kernel) == KERNEL_WITH_MODULES;
    struct kernel_symbols *symbols = archive->kernel_symbols;
    pthread_mutex_unlock(&archive->lock);
    save_kallsyms(archive, has_modules ? kernel_symbols_read_all(symbols) : symbols->image);
    pthread_mutex_lock(&archive->lock);
    return true;
}

// Returns once the archive is closing and the queue is empty.
static void save_queued(struct symbol_archive *archive)
{
    pthread_mutex_lock(&archive->lock);
    while (!archive->is_closing || archive->next_in_queue < archive->queue.count) {
        if (archive->next_in_queue == archive->queue.count) {
            if (!save_wanted_kernel(archive))
                pthread_cond_wait(&archive->wakeup, &archive->lock);
            continue;
        }
        struct binary *binary = archive->queue.items[archive->next_in_queue++];
        pthread_mutex_unlock(&archive->lock);
        save_binary(archive, binary);
        pthread_mutex_lock(&archive->lock);
    }
    pthread_mutex_unlock(&archive->lock);
}

static void *run_thread(void *archive)
{
    inherited_restore_priority(); // Only the reading of the rings is urgent.
    save_queued(archive);
    return NULL;
}

// If no thread can be started, the queue waits for the end of the recording.
static void start_if_ready(struct symbol_archive *archive)
{
    if (archive->has_thread || !archive->output || !(archive->queue.count || archive->wanted_kernel))
        return;
    archive->fingerprint = archive->recording->fingerprint;
    archive->has_thread = pthread_create(&archive->thread, NULL, run_thread, archive) == 0;
}

static void stop_thread(struct symbol_archive *archive)
{
    pthread_mutex_lock(&archive->lock);
    archive->is_closing = true;
    pthread_cond_signal(&archive->wakeup);
    pthread_mutex_unlock(&archive->lock);
    if (archive->has_thread)
        pthread_join(archive->thread, NULL);
    archive->has_thread = false;
}

void symbol_archive_set_output(struct symbol_archive *archive, const char *output)
{
    archive->output = copy_string(output);
    start_if_ready(archive);
}

// Whether the process sees other files than we do.
static bool has_other_root(uint32_t pid)
{
    AUTO_FREE char *path = format_string("/proc/%u/ns/mnt", pid);
    struct stat ours, theirs;
    return stat("/proc/self/ns/mnt", &ours) == 0 && stat(path, &theirs) == 0 && ours.st_ino != theirs.st_ino;
}

// Files that only a living process leads to are opened at once.
static void take_mapping(struct symbol_archive *archive, const struct mapping *mapping)
{
    const struct mapped_file *file = &archive->recording->tasks.files.items[mapping->file];
    uint32_t number = archive->module_map->file_binaries.items[mapping->file];
    jit_files_note_mapping(&archive->jit, file, mapping->pid);
    if (number < archive->binaries.count && archive->binaries.items[number].has_foreign_code)
        jit_files_watch(&archive->jit, mapping->pid);
    struct binary *binary = number == NONE ? NULL : archive->module_map->binaries.items[number];
    if (binary && file->kind == MAPPED_FILE && !once_is_done(&binary->debug_sought) &&
        (ends_with(file->path, " (deleted)") || is_memory_path(file->path) || has_other_root(mapping->pid)))
        binary_debug(binary);
    if (binary && is_32_bit_vdso(&binary->identity))
        binary_code(binary);
}

static void cover_binaries(struct symbol_archive *archive)
{
    while (archive->binaries.count < archive->module_map->binaries.count)
        vector_push(&archive->binaries, (struct archived_binary){0});
}

bool symbol_archive_update(struct symbol_archive *archive)
{
    const struct tasks *tasks = &archive->recording->tasks;
    for (; archive->mappings_seen < tasks->mappings.count; archive->mappings_seen++)
        if (tasks->mappings.items[archive->mappings_seen].pid != KERNEL_PID)
            take_mapping(archive, &tasks->mappings.items[archive->mappings_seen]);
    return jit_files_update(&archive->jit, archive->module_map);
}

// Returns the binary's folder in the symbols folder, as a string to free().
static char *entry_folder_of(const struct binary *binary)
{
    AUTO_FREE char *name = binary_entry_name(binary, "binary");
    return directory_name(name);
}

static void take_sampled_binary(struct symbol_archive *archive, struct archived_binary *archived, struct binary *binary)
{
    archived->is_sampled = true;
    if (binary->identity.kind > BINARY_VDSO || !binary->code)
        return;
    archived->first_folder = entry_folder_of(binary);
    archived->may_have_split_units =
        elf_section(binary->code, ".debug_addr") || elf_section(binary->code, ".gnu_debuglink");
    pthread_mutex_lock(&archive->lock);
    vector_push(&archive->queue, binary);
    pthread_cond_signal(&archive->wakeup);
    pthread_mutex_unlock(&archive->lock);
    start_if_ready(archive);
}

static void take_foreign_code(struct symbol_archive *archive, uint32_t number)
{
    cover_binaries(archive);
    if (archive->binaries.items[number].has_foreign_code)
        return;
    archive->binaries.items[number].has_foreign_code = true;
    for_each (mapping, &archive->recording->tasks.mappings)
        if (archive->module_map->file_binaries.items[mapping->file] == number)
            jit_files_watch(&archive->jit, mapping->pid);
}

void symbol_archive_checkpoint(struct symbol_archive *archive)
{
    if (archive->wanted_kernel == archive->sampled_kernel)
        return;
    pthread_mutex_lock(&archive->lock);
    archive->wanted_kernel = archive->sampled_kernel;
    pthread_cond_signal(&archive->wakeup);
    pthread_mutex_unlock(&archive->lock);
    start_if_ready(archive);
}

void symbol_archive_read_modules(struct symbol_archive *archive)
{
    if (archive->sampled_kernel == KERNEL_WITH_MODULES)
        kernel_symbols_read_all(archive->kernel_symbols);
}

static void take_kernel_address(struct symbol_archive *archive, uint64_t address)
{
    if (!archive->kernel_symbols->text_start)
        return;
    table_intern(&archive->kernel_addresses, &address);
    if (kernel_image_covers(archive->kernel_symbols, address)) {
        archive->sampled_kernel = MAX(archive->sampled_kernel, KERNEL_IMAGE);
    } else {
        archive->sampled_kernel = KERNEL_WITH_MODULES;
        symbol_archive_checkpoint(archive); // The code may soon be unloaded.
    }
}

void symbol_archive_note_locations(struct symbol_archive *archive, const struct resolver *resolver)
{
    for (; archive->locations_seen < resolver->locations.count; archive->locations_seen++) {
        const struct location *location = &resolver->locations.items[archive->locations_seen];
        if (location->kind == LOCATION_UNPLACED)
            take_foreign_code(archive, location->source);
        if (location->kind != LOCATION_BINARY)
            continue;
        cover_binaries(archive);
        struct archived_binary *archived = &archive->binaries.items[location->source];
        struct binary *binary = archive->module_map->binaries.items[location->source];
        if (!archived->is_sampled)
            take_sampled_binary(archive, archived, binary);
        if (binary->identity.kind == BINARY_KERNEL)
            take_kernel_address(archive, location->address);
        else if (binary->identity.kind == BINARY_KERNEL_MODULE)
            take_kernel_address(archive, location->address - RELOCATABLE_BASE + binary->identity.start);
        if (archived->may_have_split_units)
            table_intern(&archive->split_locations, location);
    }
}

void symbol_archive_forget_locations(struct symbol_archive *archive)
{
    archive->locations_seen = 0;
}

void symbol_archive_list_build_ids(struct symbol_archive *archive, byte_buffer *feature)
{
    struct recording *recording = archive->recording;
    const struct module_map *module_map = archive->module_map;
    stop_thread(archive);
    cover_binaries(archive);
    struct build_id kernel = running_kernel_build_id();
    if (kernel.size)
        perf_put_build_id(feature, KERNEL_NAME, &kernel, true);
    for (size_t i = 0; i < module_map->binaries.count; i++) {
        const struct binary *binary = module_map->binaries.items[i];
        // The id of a binary within an archive is not that of the path.
        if (!archive->binaries.items[i].first_folder || !binary->code->build_id.size || binary->code->start)
            continue;
        const char *path = is_32_bit_vdso(&binary->identity) ? "[vdso32]" : binary->identity.path;
        perf_put_build_id(feature, path, &binary->code->build_id, false);
        vector_push(&recording->header.build_ids, (struct recorded_build_id){path, binary->code->build_id});
    }
    recording_assign_build_ids(recording);
    for (size_t i = 0; i < recording->tasks.files.count; i++)
        if (module_map->file_binaries.items[i] != NONE)
            module_map->binaries.items[module_map->file_binaries.items[i]]->identity.build_id =
                recording->tasks.files.items[i].build_id;
}

// Readers know a file by the id that the header gives it, which a mapping may have lacked.
static void follow_late_build_id(struct symbol_archive *archive, const struct binary *binary, const char *first_folder)
{
    AUTO_FREE char *folder = entry_folder_of(binary);
    struct error error;
    if (!equal_strings(folder, first_folder) && !symbols_folder_rename(&archive->symbols, first_folder, folder, &error))
        note_failure(archive, &error);
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

// Opens the .dwo files of the units that cover the addresses, which puts them in the binary's search log.
static void find_split_files(struct binary *binary, number_vector *addresses)
{
    vector_sort(addresses, compare_addresses);
    struct dwarf *dwarf = dwarf_open(binary->debug, dwarf_sections_of(binary->debug, ""));
    AUTO_FREE uint32_t *units = allocate(addresses->count, sizeof *units);
    AUTO_FREE bool *is_done = allocate(dwarf->units.count, sizeof *is_done);
    dwarf_find_units(dwarf, addresses->items, addresses->count, units);
    for (size_t i = 0; i < addresses->count; i++) {
        if (units[i] == NONE || is_done[units[i]])
            continue;
        is_done[units[i]] = true;
        struct dwarf_unit *unit = &dwarf->units.items[units[i]];
        dwarf_unit_load(unit);
        struct dwarf_unit *split = unit->split_id ? binary_find_split_unit(binary, unit) : NULL;
        dwarf_close(split ? split->dwarf : NULL);
    }
    dwarf_close(dwarf);
}

// A large program has thousands of .dwo files, so only those of sampled code are saved.
static void save_split_files(struct symbol_archive *archive, uint32_t number)
{
    struct binary *binary = archive->module_map->binaries.items[number];
    const struct elf_section *info = elf_section(binary->debug, ".debug_info");
    if (!info || info->size > LARGEST_SKELETONS || !elf_section(binary->debug, ".debug_addr") || binary->package)
        return;
    AUTO_FREE number_vector addresses = {0};
    for_each (location, &archive->split_locations)
        if (location->source == number)
            vector_push(&addresses, location->address);
    find_split_files(binary, &addresses);
    struct error error;
    for_each (used, &binary->log.used)
        if (starts_with(used->entry_name, "dwo/") &&
            !symbols_folder_add(&archive->symbols, used->entry_name, used->file->bytes, &error))
            note_failure(archive, &error);
}

static void save_sampled_kernel(struct symbol_archive *archive)
{
    AUTO_FREE number_vector addresses = {0};
    AUTO_FREE byte_buffer lines = {0};
    vector_append(&addresses, archive->kernel_addresses.items, archive->kernel_addresses.count);
    kernel_symbols_select(archive->kernel_symbols, &addresses, &lines);
    save_kallsyms(archive, bytes_of(&lines));
}

// If the recording was moved meanwhile, its folder follows it where it can.
static void follow_output(struct symbol_archive *archive, const char *output)
{
    if (archive->symbols.path && !equal_strings(output, archive->output)) {
        AUTO_FREE char *present = descriptor_path(archive->symbols.folder, archive->symbols.path),
                       *wanted = symbols_folder_path_of(output);
        if (present && rename_if_free(present, wanted)) {
            free(archive->symbols.path);
            archive->symbols.path = copy_string(wanted);
        }
    }
    free(archive->output);
    archive->output = copy_string(output);
}

// A version may have come back later, and have been saved then.
static void tell_of_overwritten(const struct symbol_archive *archive)
{
    const char *told = "";
    for_each (file, &archive->overwritten)
        if (!equal_strings(file->path, told) && faccessat(archive->symbols.folder, file->name, F_OK, 0) != 0)
            archive->logger->warning("%s was overwritten before it could be saved, so its earlier version has no names",
                                     told = file->path);
}

void symbol_archive_finish(struct symbol_archive *archive, const char *output)
{
    follow_output(archive, output);
    archive->fingerprint = archive->recording->fingerprint;
    save_queued(archive);
    struct error error;
    if (open_symbols_folder(archive)) {
        for (uint32_t i = 0; i < archive->binaries.count; i++) {
            const struct archived_binary *archived = &archive->binaries.items[i];
            if (archived->first_folder)
                follow_late_build_id(archive, archive->module_map->binaries.items[i], archived->first_folder);
            if (archived->may_have_split_units)
                save_split_files(archive, i);
        }
        if (jit_files_save(&archive->jit, archive->module_map, &archive->symbols, &error))
            jit_files_tidy(&archive->jit, archive->module_map);
        else
            note_failure(archive, &error);
        if (archive->kernel_addresses.count)
            save_sampled_kernel(archive);
    }
    tell_of_overwritten(archive);
    if (archive->has_failed)
        archive->logger->warning("%s. Names that only this machine has now may be lost", archive->failure.message);
}

void symbol_archive_free(struct symbol_archive *archive)
{
    stop_thread(archive);
    snapshot_cache_close(&archive->cache); // By now `on_period` may have removed the folder.
    for_each (file, &archive->overwritten)
        free(file->name);
    vector_free(&archive->overwritten);
    symbols_folder_close(&archive->symbols);
    jit_files_free(&archive->jit);
    for_each (archived, &archive->binaries)
        free(archived->first_folder);
    vector_free(&archive->binaries);
    vector_free(&archive->queue);
    table_free(&archive->split_locations);
    table_free(&archive->kernel_addresses);
    free(archive->output);
}
