#include "record/keeper.h"

#include "base/text.h"
#include "perfdata/writer.h"
#include "symbols/store.h"

// Whether the process sees other files than we do.
static bool has_other_root(uint32_t pid)
{
    char *path = format_string("/proc/%u/ns/mnt", pid);
    struct stat ours, theirs;
    bool other = stat("/proc/self/ns/mnt", &ours) == 0 && stat(path, &theirs) == 0 && ours.st_ino != theirs.st_ino;
    free(path);
    return other;
}

static void take_mapping(struct keeper *keeper, const struct mapping *mapping)
{
    const struct mapped_file *file = &keeper->recording->tasks.files.items[mapping->file];
    uint32_t number = keeper->catalog->file_binaries.items[mapping->file];
    jit_files_note_mapping(&keeper->jit, file, mapping->pid);
    if (number == NONE || keeper->perishable.items[number])
        return;
    if (file->kind == MAPPED_VDSO ||
        (file->kind == MAPPED_FILE && (ends_with(file->path, " (deleted)") || has_other_root(mapping->pid)))) {
        keeper->perishable.items[number] = true;
        binary_debug(keeper->catalog->binaries.items[number]);
    }
}

bool keeper_update(struct keeper *keeper)
{
    const struct tasks *tasks = &keeper->recording->tasks;
    while (keeper->perishable.count < keeper->catalog->binaries.count)
        vector_push(&keeper->perishable, false);
    for (; keeper->mappings_seen < tasks->mappings.count; keeper->mappings_seen++)
        if (tasks->mappings.items[keeper->mappings_seen].pid != KERNEL_PID)
            take_mapping(keeper, &tasks->mappings.items[keeper->mappings_seen]);
    return jit_files_update(&keeper->jit, keeper->catalog);
}

// Readers will know a file by the id that the header gives it, so that is also the name to save it under.
void keeper_list_build_ids(struct keeper *keeper, const bool *used, byte_buffer *feature)
{
    struct recording *recording = keeper->recording;
    struct build_id kernel = running_kernel_build_id();
    if (kernel.size)
        put_build_id(feature, KERNEL_NAME, &kernel, true);
    for (size_t i = 0; i < keeper->catalog->binaries.count; i++) {
        const struct binary *binary = keeper->catalog->binaries.items[i];
        if (used[i] && binary->code && binary->code->build_id.size && binary->identity.kind <= BINARY_VDSO) {
            put_build_id(feature, binary->identity.path, &binary->code->build_id, false);
            vector_push(&recording->header.build_ids,
                        (struct recorded_build_id){binary->identity.path, binary->code->build_id});
        }
    }
    recording_assign_build_ids(recording);
    for (size_t i = 0; i < recording->tasks.files.count; i++)
        if (keeper->catalog->file_binaries.items[i] != NONE)
            keeper->catalog->binaries.items[keeper->catalog->file_binaries.items[i]]->identity.build_id =
                recording->tasks.files.items[i].build_id;
}

static bool save_binary(const char *store, const struct binary *binary, struct error *error)
{
    bool saved = true;
    for_each (file, &binary->trail.used) {
        char *name = binary_store_name(binary, base_name(file->store_name));
        // The process's own files are enough; this machine's debug packages stay where they are.
        if (file->file == &binary->code->file || (binary->debug && starts_with(binary->debug->path, "/proc/")))
            saved = saved && store_add(store, name, file->file->bytes, error);
        free(name);
    }
    return saved;
}

// From its path, or replaced there by another file.
static bool is_gone(const struct binary *binary)
{
    struct stat now;
    return binary->code && binary->identity.kind == BINARY_USER &&
           (starts_with(binary->code->path, "/proc/") || stat(binary->identity.path, &now) != 0 ||
            now.st_ino != binary->code->file.status.st_ino);
}

void keeper_save(struct keeper *keeper, const char *output, const bool *used)
{
    struct error error;
    char *store = store_path_of(output);
    bool saved = store_begin(output, keeper->recording->fingerprint, &error);
    saved = saved && jit_files_save(&keeper->jit, store, &error);
    for (size_t i = 0; i < keeper->perishable.count; i++) {
        const struct binary *binary = keeper->catalog->binaries.items[i];
        saved = saved &&
                (!used[i] || !(keeper->perishable.items[i] || is_gone(binary)) || save_binary(store, binary, &error));
    }
    saved = saved &&
            (!used[KERNEL_BINARY] || !keeper->kallsyms.size || store_add(store, "kallsyms", keeper->kallsyms, &error));
    if (!saved)
        keeper->voice->warning("%s. Names that only this machine has now may be lost", error.message);
    else
        jit_files_tidy(&keeper->jit);
    free(store);
}

void keeper_free(struct keeper *keeper)
{
    jit_files_free(&keeper->jit);
    vector_free(&keeper->perishable);
}
