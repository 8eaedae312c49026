#include "record/keeper.h"

#include "base/clock.h"
#include "base/system.h"
#include "base/text.h"
#include "perfdata/writer.h"
#include "record/jit_switches.h"
#include "symbols/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

// Whether the process sees other files than we do.
static bool has_other_root(uint32_t pid)
{
    char *path = format_string("/proc/%u/ns/mnt", pid);
    struct stat ours, theirs;
    bool other = stat("/proc/self/ns/mnt", &ours) == 0 && stat(path, &theirs) == 0 && ours.st_ino != theirs.st_ino;
    free(path);
    return other;
}

static struct jit_process *find_process(struct keeper *keeper, uint32_t pid)
{
    for (size_t i = keeper->processes.count; i-- > 0;)
        if (keeper->processes.items[i].pid == pid)
            return &keeper->processes.items[i];
    return NULL;
}

static struct jit_process *watch_process(struct keeper *keeper, uint32_t pid)
{
    struct jit_process *known = find_process(keeper, pid);
    if (known)
        return known;
    char *root = format_string("/proc/%u/root", pid), *user = process_status(pid, "Uid");
    struct jit_process process = {pid,
                                  innermost_pid(pid),
                                  user ? (uid_t)strtoul(user, NULL, 10) : geteuid(),
                                  open_directory(root, "/tmp"),
                                  -1,
                                  -1,
                                  0,
                                  false};
    if (process.directory < 0) // it has gone already
        process.directory = open_directory(NULL, "/tmp");
    process.inner_pid = process.inner_pid == NONE ? pid : process.inner_pid;
    free(root);
    free(user);
    vector_push(&keeper->processes, process);
    return vector_last(&keeper->processes);
}

// Anyone can put a file in /tmp, or a link to one that only we can read.
static int keep_if_owned(int descriptor, const struct jit_process *process)
{
    struct stat status;
    if (descriptor < 0 || (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
                           (status.st_uid == process->owner || status.st_uid == geteuid())))
        return descriptor;
    close(descriptor);
    return -1;
}

static void open_map(struct jit_process *process)
{
    char *name = format_string("perf-%u.map", process->inner_pid);
    if (process->map < 0)
        process->map = keep_if_owned(
            openat(process->directory, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY), process);
    free(name);
}

static void take_mapping(struct keeper *keeper, const struct mapping *mapping)
{
    const struct mapped_file *file = &keeper->recording->tasks.files.items[mapping->file];
    uint32_t number = keeper->catalog->file_binaries.items[mapping->file];
    if (file->kind == MAPPED_ANONYMOUS || ends_with(file->path, "/libjvm.so")) {
        watch_process(keeper, mapping->pid)->is_jvm |= file->kind == MAPPED_FILE;
    } else if (file->kind == MAPPED_JITDUMP) {
        struct jit_process *process = watch_process(keeper, mapping->pid);
        char *root = format_string("/proc/%u/root", mapping->pid);
        if (process->dump < 0)
            process->dump =
                keep_if_owned(open_regular_file(access(root, F_OK) == 0 ? root : NULL, file->path), process);
        free(root);
    }
    if (number == NONE || keeper->perishable.items[number])
        return;
    if (file->kind == MAPPED_VDSO ||
        (file->kind == MAPPED_FILE && (ends_with(file->path, " (deleted)") || has_other_root(mapping->pid)))) {
        keeper->perishable.items[number] = true;
        binary_debug(keeper->catalog->binaries.items[number]);
    }
}

// Unwinding must know Python's trampolines, which it learns of from the map. No other names are needed yet.
static bool read_new_trampolines(struct keeper *keeper, struct jit_process *process)
{
    uint8_t text[1 << 16];
    bool grown = false;
    struct jit_table *table =
        &keeper->catalog->jits.items[table_find(&keeper->catalog->jits, &process->pid)].code->table;
    for (ssize_t size; (size = pread(process->map, text, sizeof text, (off_t)process->map_read)) > 0;) {
        const uint8_t *last = memrchr(text, '\n', (size_t)size);
        if (!last)
            break;
        struct bytes lines = {text, (size_t)(last - text) + 1};
        process->map_read += lines.size;
        if (memmem(lines.data, lines.size, " py::", strlen(" py::"))) {
            jit_table_add_map(table, lines);
            grown = true;
        }
    }
    return grown;
}

bool keeper_update(struct keeper *keeper)
{
    const struct tasks *tasks = &keeper->recording->tasks;
    while (keeper->perishable.count < keeper->catalog->binaries.count)
        vector_push(&keeper->perishable, false);
    for (; keeper->mappings_seen < tasks->mappings.count; keeper->mappings_seen++)
        if (tasks->mappings.items[keeper->mappings_seen].pid != KERNEL_PID)
            take_mapping(keeper, &tasks->mappings.items[keeper->mappings_seen]);
    bool grown = false;
    for_each (process, &keeper->processes) {
        uint32_t life = tasks_life_at(tasks, process->pid, UINT64_MAX);
        if (life != NONE && tasks->lives.items[life].exited &&
            tasks->lives.items[life].end + NANOSECONDS_PER_SECOND < tasks->last_time)
            continue;
        open_map(process);
        grown |= process->map >= 0 && read_new_trampolines(keeper, process);
    }
    return grown;
}

void keeper_ask_jvms(struct keeper *keeper)
{
    for_each (process, &keeper->processes) {
        char *maps = process->is_jvm ? read_text_file("/proc/%u/maps", process->pid) : NULL;
        const char *problem = maps && strstr(maps, "/libjvm.so") ? ask_jvm_for_map(process->pid) : NULL;
        if (problem)
            keeper->voice->warning("the JVM %u has not written its perf map: %s", process->pid, problem);
        free(maps);
    }
}

static bool save_descriptor(const char *store, const char *kind, uint32_t pid, const char *extension, int descriptor,
                            struct error *error)
{
    // A copy, since the writer may still shorten the file.
    byte_buffer content = {0};
    for (ssize_t size = 1; descriptor >= 0 && size > 0; content.count += (size_t)MAX(size, 0)) {
        vector_reserve(&content, 1 << 20);
        size = pread(descriptor, content.items + content.count, content.capacity - content.count, (off_t)content.count);
    }
    char *name = format_string("jit/%s-%u.%s", kind, pid, extension);
    bool saved = descriptor < 0 || store_add(store, name, bytes_of(&content), error);
    free(name);
    vector_free(&content);
    return saved;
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

void keeper_save(struct keeper *keeper, const char *output, const bool *used)
{
    struct error error;
    char *store = store_path_of(output);
    bool saved = store_begin(output, keeper->recording->fingerprint, &error);
    for_each (process, &keeper->processes) {
        open_map(process);
        saved = saved && save_descriptor(store, "perf", process->pid, "map", process->map, &error) &&
                save_descriptor(store, "jit", process->pid, "dump", process->dump, &error);
    }
    for (size_t i = 0; i < keeper->perishable.count; i++) {
        const struct binary *binary = keeper->catalog->binaries.items[i];
        bool is_gone = used[i] && binary->code && binary->identity.kind == BINARY_USER &&
                       (starts_with(binary->code->path, "/proc/") || access(binary->identity.path, F_OK) != 0);
        saved = saved && (!used[i] || !(keeper->perishable.items[i] || is_gone) || save_binary(store, binary, &error));
    }
    saved = saved &&
            (!used[KERNEL_BINARY] || !keeper->kallsyms.size || store_add(store, "kallsyms", keeper->kallsyms, &error));
    if (!saved)
        keeper->voice->warning("%s. Names that only this machine has now may be lost", error.message);
    keeper->saved = saved;
    free(store);
}

void keeper_remove_maps(const struct keeper *keeper)
{
    static const char *const kinds[] = {"perf", "perfinfo"}; // .NET writes both
    for_each (process, &keeper->processes) {
        char *state = process_status(process->pid, "State");
        for (size_t i = 0; i < COUNT_OF(kinds) && keeper->saved && process->map >= 0 && (!state || *state == 'Z');
             i++) {
            char *name = format_string("%s-%u.map", kinds[i], process->inner_pid);
            unlinkat(process->directory, name, 0);
            free(name);
        }
        free(state);
    }
}

void keeper_free(struct keeper *keeper)
{
    for_each (process, &keeper->processes) {
        const int descriptors[] = {process->directory, process->map, process->dump};
        for (size_t i = 0; i < COUNT_OF(descriptors); i++)
            if (descriptors[i] >= 0)
                close(descriptors[i]);
    }
    vector_free(&keeper->processes);
    vector_free(&keeper->perishable);
}
