#include "process/tasks.h"

#include <stdio.h>

static bool is_anonymous(const char *path)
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
    if (is_anonymous(path))
        return MAPPED_ANONYMOUS;
    if (*path == '[')
        return equal_strings(path, "[vdso]") ? MAPPED_VDSO : MAPPED_SPECIAL;
    return starts_with(base_name(path), "jit-") && ends_with(path, ".dump") ? MAPPED_JITDUMP : MAPPED_FILE;
}

static uint32_t intern_file(struct tasks *tasks, const struct task_change *change)
{
    const struct build_id *id = &change->map.build_id;
    struct file_key key = {change->map.inode, change->text, intern_bytes(&tasks->strings, id->bytes, id->size)};
    size_t known = tasks->file_index.count;
    struct file_entry *entry = table_entry(&tasks->file_index, &key);
    uint64_t generation = change->map.generation;
    if (tasks->file_index.count == known) {
        // A new file can get the inode number of a deleted one. Mappings read from /proc have no generation.
        struct mapped_file *file = &tasks->files.items[entry->file];
        if (!generation || !file->generation || generation == file->generation) {
            file->generation |= generation;
            return entry->file;
        }
    }
    const char *path = string_at(&tasks->strings, change->text);
    entry->file = (uint32_t)tasks->files.count;
    vector_push(&tasks->files, (struct mapped_file){
                                   .path = path,
                                   .kind = kind_of(path, change),
                                   .inode = change->map.inode,
                                   .generation = generation,
                                   .build_id = *id,
                                   .first_mapping = (uint32_t)tasks->mappings.count,
                                   .first_mapped = change->time,
                               });
    return entry->file;
}

static void set_space(struct tasks *tasks, uint32_t pid, uint64_t time, uint32_t space)
{
    history_add(&table_entry(&tasks->tasks, &pid)->space, time, space);
}

static void apply_map(struct tasks *tasks, const struct task_change *change)
{
    uint64_t start = change->map.start, end = start + MIN(change->map.size, UINT64_MAX - start);
    uint32_t file = intern_file(tasks, change), space = tasks_space_at(tasks, change->pid, change->time);
    // JITs protect the same pages over and over, which changes nothing.
    struct range present = range_map_find(&tasks->spaces, space, start);
    if (present.value != NONE && present.end >= end && tasks->files.items[file].kind == MAPPED_ANONYMOUS &&
        tasks->mappings.items[present.value].file == file && tasks->mappings.items[present.value].pid == change->pid)
        return;
    struct range range = {start, end, (uint32_t)tasks->mappings.count};
    vector_push(&tasks->mappings, (struct mapping){start, end, change->map.offset, file, change->pid});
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
