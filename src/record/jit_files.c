#include "record/jit_files.h"

#include "base/system.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

// Unwinding knows no code beyond this much of a jitdump, or after a longer record.
enum { LARGEST_DUMP_IN_MEMORY = 256 << 20, LARGEST_DUMP_RECORD = 4 << 20 };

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
    if (file->kind == MAPPED_ANONYMOUS || is_dotnet_mapping(file->path)) {
        watch(files, pid)->is_dotnet |= is_dotnet_mapping(file->path);
    } else if (file->kind == MAPPED_JITDUMP) {
        struct jit_process *process = watch(files, pid);
        AUTO_FREE char *root = format_string("/proc/%u/root", pid);
        if (process->dump >= 0)
            return;
        process->dump = keep_if_owned(open_regular_file(access(root, F_OK) == 0 ? root : NULL, file->path), process);
        process->dump_path = file->path;
    }
}

void jit_files_watch(struct jit_files *files, uint32_t pid)
{
    watch(files, pid);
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

// Appends what the file has from `offset` on. The content is copied, since the writer may still shorten the file.
static void read_rest(byte_buffer *content, int descriptor, uint64_t offset, uint64_t end)
{
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return;
    end = MIN(end, (uint64_t)status.st_size);
    for (ssize_t size = 1; size > 0 && offset < end; offset += (size_t)size) {
        vector_reserve(content, MIN(end - offset, 1 << 20));
        size = pread(descriptor, content->items + content->count, MIN(end - offset, content->capacity - content->count),
                     (off_t)offset);
        content->count += (size_t)MAX(size, 0);
    }
}

// Many of .NET's methods keep no frame pointer, so unwinding needs their code.
static bool read_new_methods(struct jit_process *process, struct jit_table *table)
{
    AUTO_FREE byte_buffer records = {0};
    uint64_t start = process->dump_read = MAX(process->dump_read, JITDUMP_HEADER_SIZE);
    for (size_t size = 1; size > 0; process->dump_read += size) {
        records.count = 0;
        read_rest(&records, process->dump, process->dump_read,
                  MIN(process->dump_read + LARGEST_DUMP_RECORD, LARGEST_DUMP_IN_MEMORY));
        size = jit_table_add_records(table, bytes_of(&records));
    }
    return process->dump_read > start;
}

static bool read_requested_methods(struct jit_process *process, const struct dotnet_request *request,
                                   struct jit_table *table)
{
    if (request->renewal >= 0)
        return false;
    if (process->renewals != request->renewals)
        process->dump_read = 0;
    process->renewals = request->renewals;
    return read_new_methods(process, table);
}

// Returns NULL if the process has mapped no code.
static struct jit_table *table_of(const struct module_map *module_map, uint32_t pid)
{
    uint32_t jit = table_find(&module_map->jits, &pid);
    return jit == NONE ? NULL : &module_map->jits.items[jit].code->table;
}

static bool read_for_unwinding(const struct jit_files *files, struct jit_process *process, struct jit_table *table,
                               bool waits)
{
    struct dotnet_request *request = jit_switches_request_of(files->switches, process->pid);
    if (!request)
        return process->is_dotnet ? read_new_methods(process, table)
                                  : process->map >= 0 && read_new_trampolines(process, table);
    bool grown = read_requested_methods(process, request, table);
    dotnet_request_renew(request, waits);
    return read_requested_methods(process, request, table) || grown;
}

void jit_files_catch_up(struct jit_files *files, struct module_map *module_map)
{
    for_each (process, &files->processes) {
        struct jit_table *table = table_of(module_map, process->pid);
        if (table && jit_switches_request_of(files->switches, process->pid))
            read_for_unwinding(files, process, table, true);
    }
}

bool jit_files_update(struct jit_files *files, struct module_map *module_map)
{
    const struct tasks *tasks = module_map->tasks;
    bool grown = false;
    for_each (process, &files->processes) {
        if (process->has_ended)
            continue;
        open_map(process);
        struct jit_table *table = table_of(module_map, process->pid);
        grown |= table && read_for_unwinding(files, process, table, false);
        uint32_t comm = tasks_comm_at(tasks, process->pid, UINT64_MAX);
        process->has_ended =
            comm != NONE && tasks->comms.items[comm].exited && thread_state(process->pid, process->pid) == 'X';
        if (!process->has_ended)
            continue;
        // A map in our /tmp can be opened again. Another /tmp matters only if it has one, or a jitdump.
        open_map(process);
        if (process->directory < 0) {
            close_if_open(&process->map);
        } else if (process->map < 0 && process->dump < 0) {
            close_if_open(&process->directory);
            process->inner_pid = NONE;
        }
    }
    return grown;
}

static bool save(const struct symbols_folder *symbols, char *name, const byte_buffer *content, struct error *error)
{
    bool saved = !content->count || symbols_folder_add(symbols, name, bytes_of(content), error);
    free(name);
    return saved;
}

static void append_to_map(byte_buffer *map, const struct jit_table *table)
{
    while (map->count && *vector_last(map) != '\n') // The process may be writing this line.
        map->count--;
    AUTO_FREE text_buffer lines = {0};
    for_each (function, &table->functions) {
        text_format(&lines, "%" PRIx64 " %" PRIx64 " ", function->start, function->size);
        text_add_printable(&lines, function->name);
        text_add(&lines, "\n");
    }
    put_bytes(map, lines.items, lines.count);
}

static bool save_process(const struct jit_files *files, struct jit_process *process, const struct jit_table *table,
                         const struct symbols_folder *symbols, struct error *error)
{
    struct dotnet_request *request = jit_switches_request_of(files->switches, process->pid);
    AUTO_FREE byte_buffer map = {0}, dump = {0};
    open_map(process);
    read_rest(&map, process->map, 0, UINT64_MAX);
    // A jitdump that was asked for may have been written anew, and be dated after the samples. The table has all of it.
    if (request && table)
        append_to_map(&map, table);
    else
        read_rest(&dump, process->dump, 0, UINT64_MAX);
    process->has_map = process->map >= 0;
    process->is_saved = (process->has_map || process->dump >= 0) &&
                        save(symbols, format_string("jit/perf-%u.map", process->pid), &map, error) &&
                        save(symbols, format_string("jit/jit-%u.dump", process->pid), &dump, error);
    if (request)
        request->is_saved = process->is_saved;
    close_if_open(&process->map);
    return process->is_saved || !(map.count || dump.count);
}

bool jit_files_save(struct jit_files *files, const struct module_map *module_map, const struct symbols_folder *symbols,
                    struct error *error)
{
    for_each (process, &files->processes)
        if (!save_process(files, process, table_of(module_map, process->pid), symbols, error))
            return false;
    return true;
}

static bool has_our_variables(const struct jit_files *files, const struct jit_process *process)
{
    // A script may have set the variable anew, which shows in files that we have not asked for.
    bool has_other_files =
        process->is_dotnet && (files->switches->asks_dotnet_for_map ? process->dump >= 0 : process->has_map);
    return !has_other_files && (files->owns_all || table_find(&files->owned, &process->pid) != NONE);
}

// Any other host of wasmtime writes a map only because its user has told it to.
static bool reads_wasmtime_variable(const struct module_map *module_map, uint32_t pid)
{
    for_each (mapping, &module_map->tasks->mappings) {
        uint32_t binary = mapping->pid == pid ? module_map->file_binaries.items[mapping->file] : NONE;
        struct elf *code = binary == NONE ? NULL : module_map->binaries.items[binary]->code;
        struct bytes texts = code ? elf_named_data(code, ".rodata") : (struct bytes){0};
        if (texts.size && memmem(texts.data, texts.size, WASMTIME_VARIABLE, strlen(WASMTIME_VARIABLE)))
            return true;
    }
    return false;
}

static void delete_files(const struct jit_process *process)
{
    static const char *const kinds[] = {"perf", "perfinfo"}; // Older versions of .NET write both.
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        AUTO_FREE char *name = map_name(process, kinds[i]);
        unlinkat(process->directory, name, 0);
    }
    if (!process->is_dotnet || process->dump < 0)
        return;
    // The path is as the process saw it, so it must still lead to the same file.
    const char *dump = process->directory < 0 ? process->dump_path : base_name(process->dump_path);
    struct stat held, named;
    if (fstat(process->dump, &held) == 0 && fstatat(process->directory, dump, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
        is_same_file(&held, &named))
        unlinkat(process->directory, dump, 0);
}

void jit_files_tidy(const struct jit_files *files, const struct module_map *module_map)
{
    for_each (process, &files->processes) {
        enum jit_runtime runtime = process->is_dotnet ? JIT_DOTNET : JIT_WASMTIME;
        if (!process->is_saved || !files->switches->is_set[runtime] || !has_our_variables(files, process) ||
            (runtime == JIT_WASMTIME && !reads_wasmtime_variable(module_map, process->pid)))
            continue;
        jit_switches_tell(files->switches, runtime);
        if (strchr("ZX", thread_state(process->pid, process->pid)))
            delete_files(process);
    }
}

void jit_files_hand_over(const struct jit_files *files, struct jit_files *next)
{
    next->switches = files->switches;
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
