#include "process/tasks.h"

#include "symbols/file_version.h"

#include <stdio.h>

bool is_memory_path(const char *path)
{
    static const char *const prefixes[] = {"//anon",  "/dev/zero", "/anon_hugepage", "/SYSV",
                                           "/memfd:", "[anon",     "[heap]",         "[stack"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(path, prefixes[i]))
            return true;
    return !*path;
}

static enum mapped_kind kind_of(const char *path, const struct task_change *change)
{
    if (change->map.is_symbol)
        return MAPPED_KERNEL_SYMBOL;
    if (change->pid == KERNEL_PID)
        return starts_with(path, KERNEL_NAME) || strstr(base_name(path), "vmlinux") ? MAPPED_KERNEL
                                                                                    : MAPPED_KERNEL_MODULE;
    // The kernel gives a build id, and the recorder a version, only to a memfd that holds an ELF file.
    bool is_elf =
        starts_with(path, "/memfd:") && (change->map.build_id.size || file_version_tag(change->map.generation));
    if (is_memory_path(path) && !is_elf)
        return MAPPED_ANONYMOUS;
    if (*path == '[')
        return equal_strings(path, "[vdso]") ? MAPPED_VDSO : MAPPED_SPECIAL;
    return starts_with(base_name(path), "jit-") && ends_with(path, ".dump") ? MAPPED_JITDUMP : MAPPED_FILE;
}

static bool touches_part(const struct mapped_file *file, const struct task_change *change)
{
    return change->map.offset <= file->end_offset && change->map.offset + change->map.size >= file->first_offset;
}

// Returns the entry of the part that the change maps. Its file is NONE if the part is new.
static struct file_entry *find_part(struct tasks *tasks, const struct task_change *change, enum mapped_kind kind)
{
    enum { MOST_PARTS = 256 };
    const struct build_id *id = &change->map.build_id;
    struct file_key key = {change->map.inode, change->text, intern_bytes(&tasks->strings, id->bytes, id->size),
                           kind == MAPPED_VDSO && change->map.start <= UINT32_MAX};
    for (;; key.part++) {
        size_t known = tasks->file_index.count;
        struct file_entry *entry = table_entry(&tasks->file_index, &key);
        if (tasks->file_index.count > known)
            entry->file = NONE;
        if (entry->file == NONE || kind != MAPPED_FILE || key.part == MOST_PARTS ||
            tasks->files.items[entry->file].kind != kind || touches_part(&tasks->files.items[entry->file], change))
            return entry;
    }
}

static uint32_t intern_file(struct tasks *tasks, const struct task_change *change)
{
    const char *path = string_at(&tasks->strings, change->text);
    enum mapped_kind kind = kind_of(path, change);
    struct file_entry *entry = find_part(tasks, change, kind);
    uint64_t generation = change->map.generation, end_offset = change->map.offset + change->map.size;
    // A new file can get the inode number of a deleted one. Mappings read from /proc have no generation.
    struct mapped_file *file = entry->file == NONE ? NULL : &tasks->files.items[entry->file];
    if (file && (!generation || !file->generation || generation == file->generation)) {
        file->generation |= generation;
        file->first_offset = MIN(file->first_offset, change->map.offset);
        file->end_offset = MAX(file->end_offset, end_offset);
        return entry->file;
    }
    entry->file = (uint32_t)tasks->files.count;
    vector_push(&tasks->files, (struct mapped_file){
                                   .path = path,
                                   .kind = kind,
                                   .inode = change->map.inode,
                                   .generation = generation,
                                   .build_id = change->map.build_id,
                                   .part = (uint32_t)entry->key.part,
                                   .first_offset = change->map.offset,
                                   .end_offset = end_offset,
                                   .first_mapping = (uint32_t)tasks->mappings.count,
                                   .first_mapped = change->time,
                               });
    return entry->file;
}

static void set_space(struct tasks *tasks, uint32_t pid, uint64_t time, uint32_t space)
{
    history_add(&table_entry(&tasks->tasks, &pid)->space, time, space);
}

uint32_t tasks_file_mapping_under(const struct tasks *tasks, const struct task_change *change)
{
    if (change->kind != CHANGE_MAP)
        return NONE;
    // libhugetlbfs moves text to a file that it has unlinked.
    const char *path = string_at(&tasks->strings, change->text);
    if (kind_of(path, change) != MAPPED_ANONYMOUS && (change->map.build_id.size || !ends_with(path, " (deleted)")))
        return NONE;
    uint32_t space = tasks_space_at(tasks, change->pid, change->time);
    uint64_t end = change->map.start + MIN(change->map.size, UINT64_MAX - change->map.start);
    for (struct range range = {.end = change->map.start}; range.end < end;) {
        range = range_map_find(&tasks->spaces, space, range.end);
        if (range.value != NONE && tasks->files.items[tasks->mappings.items[range.value].file].kind == MAPPED_FILE)
            return range.value;
    }
    return NONE;
}

// A program cannot be unloaded, so anonymous code in its very place is its own, which it has moved to huge pages. A
// version says that the recorder has found other code there.
static bool is_moved_program(const struct tasks *tasks, const struct task_change *change)
{
    enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };
    uint32_t covered = file_version_tag(change->map.generation) ? NONE : tasks_file_mapping_under(tasks, change);
    const struct mapping *program = covered == NONE ? NULL : &tasks->mappings.items[covered];
    return program && program->is_program && change->map.size % PAGE == 0 &&
           change->map.start >= program->start / HUGE_PAGE * HUGE_PAGE &&
           (change->map.start + change->map.size - 1) / HUGE_PAGE <= (program->end - 1) / HUGE_PAGE;
}

static void apply_map(struct tasks *tasks, const struct task_change *change)
{
    if (is_moved_program(tasks, change))
        return;
    uint64_t start = change->map.start, end = start + MIN(change->map.size, UINT64_MAX - start);
    uint32_t file = intern_file(tasks, change), space = tasks_space_at(tasks, change->pid, change->time);
    // JITs protect the same pages over and over, which changes nothing.
    struct range present = range_map_find(&tasks->spaces, space, start);
    if (present.value != NONE && present.end >= end && tasks->files.items[file].kind == MAPPED_ANONYMOUS &&
        tasks->mappings.items[present.value].file == file && tasks->mappings.items[present.value].pid == change->pid)
        return;
    struct range range = {start, end, (uint32_t)tasks->mappings.count};
    vector_push(&tasks->mappings, (struct mapping){start, end, change->map.offset, file, change->pid,
                                                   space == EMPTY_RANGE_MAP && change->time});
    set_space(tasks, change->pid, change->time, range_map_set(&tasks->spaces, space, range));
}

static void begin_comm(struct tasks *tasks, const struct task_change *change, uint32_t name)
{
    history_add(&table_entry(&tasks->tasks, &change->tid)->comms, change->time, (uint32_t)tasks->comms.count);
    bool is_fork = change->kind == CHANGE_FORK;
    vector_push(&tasks->comms,
                (struct comm_interval){name, change->pid, change->tid, is_fork ? change->parent.tid : NONE,
                                       is_fork ? change->parent.pid : NONE, .start = change->time});
}

static void end_comm(struct tasks *tasks, uint32_t tid, uint64_t time, bool exited)
{
    uint32_t comm = tasks_comm_at(tasks, tid, time);
    if (comm == NONE)
        return;
    tasks->comms.items[comm].end = time;
    tasks->comms.items[comm].exited = exited;
}

static void apply_fork(struct tasks *tasks, const struct task_change *change)
{
    uint32_t parent = tasks_comm_at(tasks, change->parent.tid, change->time);
    begin_comm(tasks, change, parent == NONE ? 0 : tasks->comms.items[parent].name);
    if (change->pid == change->parent.pid)
        return;
    range_maps_keep(&tasks->spaces);
    set_space(tasks, change->pid, change->time, tasks_space_at(tasks, change->parent.pid, change->time));
}

void tasks_apply(struct tasks *tasks, const struct task_change *change)
{
    // No lookup can tell apart versions of one moment, so those are changed in place.
    if (change->time != tasks->last_time)
        range_maps_keep(&tasks->spaces);
    tasks->last_time = change->time;
    vector_push(&tasks->change_times, change->time);
    if (change->kind == CHANGE_MAP) {
        apply_map(tasks, change);
    } else if (change->kind == CHANGE_FORK) {
        apply_fork(tasks, change);
    } else {
        end_comm(tasks, change->tid, change->time, change->kind == CHANGE_EXIT);
        if (change->kind != CHANGE_EXIT)
            begin_comm(tasks, change, change->text);
        if (change->kind == CHANGE_EXEC)
            set_space(tasks, change->pid, change->time, EMPTY_RANGE_MAP);
    }
}

uint32_t tasks_space_at(const struct tasks *tasks, uint32_t pid, uint64_t time)
{
    uint32_t task = table_find(&tasks->tasks, &pid);
    return task == NONE ? EMPTY_RANGE_MAP : history_at(&tasks->tasks.items[task].space, time, EMPTY_RANGE_MAP);
}

uint32_t tasks_comm_at(const struct tasks *tasks, uint32_t tid, uint64_t time)
{
    uint32_t task = table_find(&tasks->tasks, &tid);
    return task == NONE ? NONE : history_at(&tasks->tasks.items[task].comms, time, NONE);
}

const char *tasks_comm_name(const struct tasks *tasks, uint32_t comm, uint32_t tid, struct short_text *spare)
{
    if (comm != NONE && tasks->comms.items[comm].name)
        return string_at(&tasks->strings, tasks->comms.items[comm].name);
    snprintf(spare->text, sizeof spare->text, ":%d", (int)tid);
    return tid == 0 ? "swapper" : spare->text;
}

void tasks_free(struct tasks *tasks)
{
    for_each (task, &tasks->tasks) {
        vector_free(&task->comms);
        vector_free(&task->space);
    }
    string_table_free(&tasks->strings);
    vector_free(&tasks->files);
    vector_free(&tasks->mappings);
    range_maps_free(&tasks->spaces);
    table_free(&tasks->tasks);
    vector_free(&tasks->comms);
    vector_free(&tasks->change_times);
    table_free(&tasks->file_index);
}
