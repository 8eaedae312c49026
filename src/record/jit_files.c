#include "record/jit_files.h"

#include "base/system.h"
#include "base/text.h"
#include "record/jit_switches.h"

#include <fcntl.h>
#include <unistd.h>

// Thousands of processes may have JIT code, so only another /tmp than ours is worth a descriptor.
static int open_other_tmp(uint32_t pid)
{
    AUTO_FREE char *root = format_string("/proc/%u/root", pid);
    int directory = open_directory(root, "/tmp");
    struct stat theirs, ours;
    if (directory >= 0 && fstat(directory, &theirs) == 0 && stat("/tmp", &ours) == 0 && is_same_file(&theirs, &ours))
        close_if_open(&directory);
    return directory;
}

static struct jit_process *watch(struct jit_files *files, uint32_t pid)
{
    size_t known = files->processes.count;
    struct jit_process *process = table_entry(&files->processes, &pid);
    if (files->processes.count == known)
        return process;
    AUTO_FREE char *user = process_status(pid, "Uid");
    uint32_t inner_pid = innermost_pid(pid);
    *process = (struct jit_process){
        .pid = pid,
        .inner_pid = inner_pid == NONE ? pid : inner_pid,
        .owner = user ? (uid_t)strtoul(user, NULL, 10) : geteuid(),
        .directory = open_other_tmp(pid),
        .map = -1,
        .dump = -1,
    };
    return process;
}

// Anyone can put a file in /tmp, or a link to one that only we can read.
static int keep_if_owned(int descriptor, const struct jit_process *process)
{
    struct stat status;
    if (descriptor >= 0 && (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) ||
                            (status.st_uid != process->owner && status.st_uid != geteuid())))
        close_if_open(&descriptor);
    return descriptor;
}

// Returns the map's name relative to the process's directory, as a string to free().
static char *map_name(const struct jit_process *process, const char *kind)
{
    return format_string("%s%s-%u.map", process->directory < 0 ? "/tmp/" : "", kind, process->inner_pid);
}

static void open_map(struct jit_process *process)
{
    AUTO_FREE char *name = map_name(process, "perf");
    if (process->map < 0)
        process->map = keep_if_owned(
            openat(process->directory, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY), process);
}

void jit_files_note_mapping(struct jit_files *files, const struct mapped_file *file, uint32_t pid)
{
    if (file->kind == MAPPED_ANONYMOUS || ends_with(file->path, "/libjvm.so")) {
        watch(files, pid)->is_jvm |= file->kind == MAPPED_FILE;
    } else if (file->kind == MAPPED_JITDUMP) {
        struct jit_process *process = watch(files, pid);
        AUTO_FREE char *root = format_string("/proc/%u/root", pid);
        if (process->dump < 0)
            process->dump =
                keep_if_owned(open_regular_file(access(root, F_OK) == 0 ? root : NULL, file->path), process);
    }
}

void jit_files_note_fork(struct jit_files *files, uint32_t parent, uint32_t child)
{
    if (table_find(&files->owned, &parent) != NONE)
        table_intern(&files->owned, &child);
}

// Unwinding must know Python's trampolines, which it learns of from the map. No other names are needed yet.
static bool read_new_trampolines(struct jit_process *process, struct jit_table *table)
{
    uint8_t text[1 << 16];
    bool grown = false;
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

bool jit_files_update(struct jit_files *files, struct module_map *module_map)
{
    const struct tasks *tasks = module_map->tasks;
    bool grown = false;
    for_each (process, &files->processes) {
        if (process->has_ended)
            continue;
        open_map(process);
        uint32_t jit = table_find(&module_map->jits, &process->pid),
                 comm = tasks_comm_at(tasks, process->pid, UINT64_MAX);
        grown |=
            process->map >= 0 && jit != NONE && read_new_trampolines(process, &module_map->jits.items[jit].code->table);
        process->has_ended =
            comm != NONE && tasks->comms.items[comm].exited && thread_state(process->pid, process->pid) == 'X';
        if (!process->has_ended)
            continue;
        // A map in our /tmp can be opened again. Another /tmp matters only if it has one.
        open_map(process);
        if (process->directory < 0) {
            close_if_open(&process->map);
        } else if (process->map < 0) {
            close_if_open(&process->directory);
            process->inner_pid = NONE;
        }
    }
    return grown;
}

void jit_files_ask_jvm(struct jit_files *files, uint32_t pid, const struct logger *logger)
{
    AUTO_FREE char *maps = read_text_file("/proc/%u/maps", pid);
    if (maps && strstr(maps, "/libjvm.so")) {
        struct jit_process *process = watch(files, pid);
        close_if_open(&process->map); // it may have been deleted since
        open_map(process);
        process->had_no_map |= process->map < 0;
        const char *problem = jvm_ask_for_map(pid);
        if (problem && !process->was_asked)
            logger->warning("the JVM %u has not written its perf map: %s", pid, problem);
        process->is_jvm = process->was_asked = true;
    }
}

void jit_files_ask_jvms(struct jit_files *files, const struct logger *logger)
{
    for_each (process, &files->processes) {
        if (process->was_asked && strchr("ZX", thread_state(process->pid, process->pid)))
            logger->warning("the JVM %u has ended, so what it compiled during the recording has no names. End the "
                            "recording first, or start java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
                            process->pid);
        else if (process->is_jvm)
            jit_files_ask_jvm(files, process->pid, logger);
    }
}

static bool save_descriptor(const struct symbols_folder *symbols, char *name, int descriptor, struct error *error)
{
    // The content is copied, since the writer may still shorten the file.
    AUTO_FREE byte_buffer content = {0};
    for (ssize_t size = 1; descriptor >= 0 && size > 0; content.count += (size_t)MAX(size, 0)) {
        vector_reserve(&content, 1 << 20);
        size = pread(descriptor, content.items + content.count, content.capacity - content.count, (off_t)content.count);
    }
    bool saved = descriptor < 0 || symbols_folder_add(symbols, name, bytes_of(&content), error);
    free(name);
    return saved;
}

bool jit_files_save(struct jit_files *files, const struct symbols_folder *symbols, struct error *error)
{
    for_each (process, &files->processes) {
        open_map(process);
        process->is_saved = process->map >= 0;
        bool saved = save_descriptor(symbols, format_string("jit/perf-%u.map", process->pid), process->map, error) &&
                     save_descriptor(symbols, format_string("jit/jit-%u.dump", process->pid), process->dump, error);
        close_if_open(&process->map);
        if (!saved)
            return false;
    }
    return true;
}

static bool is_owned(const struct jit_files *files, uint32_t pid)
{
    return files->owns_all || table_find(&files->owned, &pid) != NONE;
}

void jit_files_tidy(const struct jit_files *files)
{
    static const char *const kinds[] = {"perf", "perfinfo"}; // .NET writes both
    for_each (process, &files->processes) {
        bool is_litter = process->had_no_map ||
                         (is_owned(files, process->pid) && strchr("ZX", thread_state(process->pid, process->pid)));
        for (size_t i = 0; i < COUNT_OF(kinds) && process->is_saved && is_litter; i++) {
            AUTO_FREE char *name = map_name(process, kinds[i]);
            unlinkat(process->directory, name, 0);
        }
    }
}

void jit_files_hand_over(const struct jit_files *files, struct jit_files *next)
{
    next->owns_all = files->owns_all;
    for_each (pid, &files->owned)
        if (thread_state(*pid, *pid) != 'X')
            table_intern(&next->owned, pid);
}

void jit_files_free(struct jit_files *files)
{
    for_each (process, &files->processes) {
        close_if_open(&process->directory);
        close_if_open(&process->map);
        close_if_open(&process->dump);
    }
    table_free(&files->processes);
    table_free(&files->owned);
}
