#include "record/synthesize.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/system.h"
#include "formats/perf/writer.h"
#include "object/elf.h"
#include "record/remapped_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

// Every record but a sample ends with the fields of COMMON_SAMPLE_FIELDS that identify it.
static void end_with_trailer(byte_buffer *records, size_t start, uint32_t pid, uint32_t tid, uint64_t time)
{
    put_u32(records, pid);
    put_u32(records, tid);
    put_u64(records, time);
    put_zeros(records, 2 * sizeof(uint64_t)); // cpu, id
    perf_end_record(records, start);
}

void synthesize_thread_map(byte_buffer *records, uint32_t pid)
{
    size_t start = perf_begin_record(records, RECORD_THREAD_MAP, 0);
    put_bytes(records, (uint64_t[]){1, pid, 0, 0}, 4 * sizeof(uint64_t)); // one entry, with an empty name
    perf_end_record(records, start);
}

void synthesize_switch_out(byte_buffer *records, uint32_t pid, uint32_t tid, uint64_t time)
{
    end_with_trailer(records, perf_begin_record(records, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT), pid, tid,
                     time);
}

static void put_kernel_mapping(byte_buffer *records, const char *name, uint64_t address, uint64_t size,
                               uint64_t reference)
{
    size_t start = perf_begin_record(records, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);
    put_u32(records, NONE);
    put_u32(records, 0);
    put_bytes(records, (uint64_t[]){address, size, reference}, 3 * sizeof(uint64_t));
    put_string(records, name, 8);
    end_with_trailer(records, start, NONE, 0, 0);
}

void synthesize_kernel_mappings(byte_buffer *records, const struct kernel_symbols *symbols)
{
    if (!symbols->text_start)
        return;
    AUTO_FREE char *image = format_string(KERNEL_NAME "%s", symbols->start_name);
    put_kernel_mapping(records, image, symbols->text_start, symbols->text_end - symbols->text_start,
                       symbols->text_start);
    AUTO_FREE char *modules = read_text_file("/proc/modules");
    for (char *rest = modules, *line; (line = strsep(&rest, "\n"));) { // NAME SIZE USERS DEPENDENTS STATE 0xADDRESS
        const char *name = strsep(&line, " "), *address = line ? strstr(line, " 0x") : NULL;
        if (!address || !strtoull(address, NULL, 16))
            continue;
        AUTO_FREE char *bracketed = format_string("[%s]", name);
        put_kernel_mapping(records, bracketed, strtoull(address, NULL, 16), strtoull(line, NULL, 10), 0);
    }
}

// Returns the thread's name as a string to free(), or NULL if it has gone.
static char *thread_name(uint32_t pid, uint32_t tid)
{
    char *name = read_text_file("/proc/%u/task/%u/comm", pid, tid);
    if (name && *name)
        name[strlen(name) - 1] = 0;
    return name;
}

static void put_name(byte_buffer *records, uint16_t misc, uint32_t pid, uint32_t tid, const char *name, uint64_t time)
{
    size_t start = perf_begin_record(records, PERF_RECORD_COMM, misc);
    put_u32(records, pid);
    put_u32(records, tid);
    char kept[16]; // as in the kernel's records; /proc has longer ones for its own threads
    snprintf(kept, sizeof kept, "%s", name);
    put_string(records, kept, 8);
    end_with_trailer(records, start, pid, tid, time);
}

void synthesize_thread_name(byte_buffer *records, uint32_t pid, uint32_t tid, const char *name, uint64_t time)
{
    put_name(records, 0, pid, tid, name, time);
}

void synthesize_exit(byte_buffer *records, uint32_t pid, uint32_t tid, uint64_t time)
{
    size_t start = perf_begin_record(records, PERF_RECORD_EXIT, 0);
    put_bytes(records, (uint32_t[]){pid, pid, tid, tid}, 4 * sizeof(uint32_t)); // The parent is not known.
    put_u64(records, time);
    end_with_trailer(records, start, pid, tid, time);
}

void synthesize_exec(byte_buffer *records, uint32_t pid, const char *name, uint64_t time)
{
    put_name(records, PERF_RECORD_MISC_COMM_EXEC, pid, pid, name, time);
}

static void put_thread_names(byte_buffer *records, uint32_t pid)
{
    AUTO_FREE index_vector threads = {0};
    list_numbered(&threads, "/proc/%u/task", pid);
    for_each (tid, &threads) {
        AUTO_FREE char *name = thread_name(pid, *tid);
        if (name)
            synthesize_thread_name(records, pid, *tid, name, 0);
    }
}

static struct build_id build_id_of(uint32_t pid, const struct listed_mapping *mapping)
{
    AUTO_FREE char *link = format_string("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start, mapping->end),
                   *root = format_string("/proc/%u/root", pid);
    struct file file;
    bool opened = mapping->inode && (file_open(&file, NULL, link) || file_open(&file, root, mapping->path));
    struct elf *elf = opened ? elf_open(file, mapping->path) : NULL;
    struct build_id id = elf && elf->build_id.size <= 20 ? elf->build_id : (struct build_id){0};
    elf_close(elf);
    return id;
}

static void put_mapping(byte_buffer *records, uint32_t pid, const struct listed_mapping *mapping, struct build_id id,
                        uint64_t time)
{
    size_t start = perf_begin_record(records, PERF_RECORD_MMAP2,
                                     PERF_RECORD_MISC_USER | (id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
    put_u32(records, pid);
    put_u32(records, pid);
    put_bytes(records, (uint64_t[]){mapping->start, mapping->end - mapping->start, mapping->offset},
              3 * sizeof(uint64_t));
    if (id.size) {
        put_bytes(records, (uint8_t[4]){id.size}, 4);
        put_bytes(records, id.bytes, 20);
    } else {
        put_bytes(records, (uint64_t[]){0, mapping->inode, 0}, 3 * sizeof(uint64_t));
    }
    put_u32(records, PROT_READ | PROT_EXEC);
    put_u32(records, MAP_PRIVATE);
    put_string(records, mapping->path, 8);
    end_with_trailer(records, start, pid, pid, time);
}

// Turns an anonymous mapping into one of its neighbour's file, if it is a copy of that file's code.
static bool adopt_file(uint32_t pid, struct listed_mapping *mapping, const struct listed_mapping *neighbour)
{
    struct mapping text = {.start = mapping->start, .end = mapping->end};
    if (!neighbour->path || is_memory_path(neighbour->path) ||
        !remapped_text_find(pid, neighbour->path, &(struct mapping){neighbour->start, .offset = neighbour->offset},
                            &text))
        return false;
    *mapping = (struct listed_mapping){text.start, text.end, text.offset, neighbour->inode, .path = neighbour->path};
    return true;
}

void synthesize_covering_mapping(byte_buffer *records, const struct tasks *tasks, const struct mapping *covered,
                                 const struct task_change *change)
{
    const struct mapped_file *file = &tasks->files.items[covered->file];
    struct listed_mapping mapping = {change->map.start, change->map.start + change->map.size, change->map.offset,
                                     .path = string_at(&tasks->strings, change->text)},
                          neighbour = {covered->start, covered->end, covered->offset, file->inode, .path = file->path};
    if (adopt_file(change->pid, &mapping, &neighbour))
        put_mapping(records, change->pid, &mapping, file->build_id, change->time);
    else if (strchr("RSD", thread_state(change->pid, change->tid))) // The look was in time.
        put_mapping(records, change->pid, &mapping, (struct build_id){0}, change->time);
}

// A file that is overwritten in place and mapped again has the same line as before.
static uint64_t signature_of(uint32_t tid, const struct listed_mapping *mapping)
{
    AUTO_FREE char *path = format_string("/proc/%u/root%s", tid, mapping->path);
    struct stat status;
    bool exists = mapping->inode && stat(path, &status) == 0 && status.st_ino == mapping->inode;
    // Anonymous code comes and goes all the time, and has no names that could go stale.
    return XXH3_64bits_withSeed(mapping->line, strlen(mapping->line), exists ? nanoseconds_of(status.st_mtim) : 0)
               << 1 |
           (mapping->inode != 0);
}

static int compare_signatures(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool has_signature(const number_vector *sorted, uint64_t signature)
{
    return sorted->count && bsearch(&signature, sorted->items, sorted->count, sizeof signature, compare_signatures);
}

bool synthesize_new_mappings(byte_buffer *records, uint32_t pid, uint64_t time, number_vector *known)
{
    uint32_t tid = living_thread(pid);
    AUTO_FREE char *maps = read_text_file("/proc/%u/maps", tid);
    number_vector present = {0};
    AUTO_FREE VECTOR(struct listed_mapping) listed = {0};
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));)
        vector_push(&listed, parse_mapping(line));
    for_each (mapping, &listed) {
        if (!mapping->is_executable)
            continue;
        uint64_t signature = signature_of(tid, mapping);
        vector_push(&present, signature);
        if (has_signature(known, signature))
            continue;
        struct listed_mapping shown = *mapping;
        const struct listed_mapping *file = mapping;
        if (is_memory_path(mapping->path) && mapping > listed.items && mapping[-1].end == mapping->start &&
            adopt_file(tid, &shown, mapping - 1))
            file = mapping - 1;
        else if (is_memory_path(mapping->path) && mapping < vector_last(&listed) && mapping[1].start == mapping->end &&
                 adopt_file(tid, &shown, mapping + 1))
            file = mapping + 1;
        put_mapping(records, pid, &shown, build_id_of(tid, file), time);
    }
    if (!present.count) // The process is ending.
        return true;
    vector_sort(&present, compare_signatures);
    bool is_intact = true;
    for_each (signature, known)
        is_intact &= !(*signature & 1) || has_signature(&present, *signature);
    vector_free(known);
    *known = present;
    return is_intact;
}

void synthesize_process(byte_buffer *records, uint32_t pid)
{
    AUTO_FREE number_vector known = {0};
    put_thread_names(records, pid);
    synthesize_new_mappings(records, pid, 0, &known);
}

static void put_kernel_symbol(byte_buffer *records, const char *name, struct range range)
{
    size_t start = perf_begin_record(records, PERF_RECORD_KSYMBOL, 0);
    put_u64(records, range.start);
    put_u32(records, (uint32_t)(range.end - range.start));
    put_bytes(records, (uint16_t[]){PERF_RECORD_KSYMBOL_TYPE_BPF, 0}, 2 * sizeof(uint16_t));
    put_string(records, name, 8);
    end_with_trailer(records, start, NONE, 0, 0);
}

static void put_known_mappings(byte_buffer *records, const struct tasks *tasks, uint32_t pid)
{
    uint32_t space = tasks_space_at(tasks, pid, UINT64_MAX);
    for (struct range range = {0}; range.end != UINT64_MAX;) {
        range = range_map_find(&tasks->spaces, space, range.end);
        if (range.value == NONE)
            continue;
        const struct mapping *mapping = &tasks->mappings.items[range.value];
        const struct mapped_file *file = &tasks->files.items[mapping->file];
        struct listed_mapping piece = {range.start, range.end, mapping->offset + (range.start - mapping->start),
                                       file->inode, .path = file->path};
        if (file->kind == MAPPED_KERNEL_SYMBOL)
            put_kernel_symbol(records, file->path, range);
        else if (pid != KERNEL_PID)
            put_mapping(records, pid, &piece, file->build_id, 0);
        else if (range.start == mapping->start)
            put_kernel_mapping(records, file->path, mapping->start, mapping->end - mapping->start, mapping->offset);
    }
}

void synthesize_known_state(byte_buffer *records, const struct tasks *tasks)
{
    put_known_mappings(records, tasks, KERNEL_PID);
    for_each (task, &tasks->tasks) {
        uint32_t number = tasks_comm_at(tasks, task->id, UINT64_MAX);
        if (!task->space.count || number == NONE)
            continue;
        const struct comm_interval *comm = &tasks->comms.items[number];
        if (!comm->exited)
            synthesize_thread_name(records, task->id, task->id, string_at(&tasks->strings, comm->name), 0);
        size_t before_threads = records->count;
        put_thread_names(records, task->id);
        if (!comm->exited || records->count > before_threads) // a process can outlive its first thread
            put_known_mappings(records, tasks, task->id);
    }
}
