#include "process/module_map.h"

uint32_t module_map_add_binary(struct module_map *module_map, struct binary_identity identity)
{
    struct binary *binary = allocate(1, sizeof *binary);
    binary->identity = identity;
    binary->search = module_map->search;
    vector_push(&module_map->binaries, binary);
    return (uint32_t)module_map->binaries.count - 1;
}

void module_map_init(struct module_map *module_map, const struct tasks *tasks, struct search_context *search,
                     const struct build_id *kernel_id, bool monotonic)
{
    *module_map = (struct module_map){.tasks = tasks, .search = search, .monotonic = monotonic};
    module_map_add_binary(module_map,
                          (struct binary_identity){.kind = BINARY_KERNEL, .path = KERNEL_NAME, .build_id = *kernel_id});
    module_map->kernel.image = module_map->binaries.items[KERNEL_BINARY];
}

static uint32_t binary_for(struct module_map *module_map, const struct mapped_file *file)
{
    const struct mapping *mapping = &module_map->tasks->mappings.items[file->first_mapping];
    struct binary_identity identity = {
        .kind = file->kind == MAPPED_FILE   ? BINARY_USER
                : file->kind == MAPPED_VDSO ? BINARY_VDSO
                                            : BINARY_KERNEL_MODULE,
        .path = file->path,
        .build_id = file->build_id,
        .id_is_late = file->id_is_late,
        .first_mapped = file->first_mapped,
        .inode = file->kind == MAPPED_VDSO ? file->part : file->inode, // That keeps the two vdsos apart.
        .generation = file->generation,
        .pid = mapping->pid,
        .start = mapping->start,
        .end = mapping->end,
        .first_offset = mapping->offset,
    };
    if (file->kind == MAPPED_KERNEL) {
        struct binary_identity *kernel = &module_map->kernel.image->identity;
        identity.kind = BINARY_KERNEL;
        identity.build_id = identity.build_id.size ? identity.build_id : kernel->build_id;
        *kernel = identity;
        return KERNEL_BINARY;
    }
    if (file->kind != MAPPED_FILE && file->kind != MAPPED_VDSO && file->kind != MAPPED_KERNEL_MODULE)
        return NONE;
    return module_map_add_binary(module_map, identity);
}

static struct jit_module *jit_of(struct module_map *module_map, uint32_t pid)
{
    struct jit_module *entry = table_entry(&module_map->jits, &pid);
    if (!entry->code) {
        entry->code = allocate(1, sizeof *entry->code);
        entry->code->pid = pid;
        // What was mapped before the recording is dated 0.
        entry->code->is_young = tasks_space_at(module_map->tasks, pid, 0) == EMPTY_RANGE_MAP;
        entry->code->search = module_map->search;
        entry->code->monotonic = module_map->monotonic;
    }
    return entry;
}

static void take_mapping(struct module_map *module_map, const struct mapping *mapping)
{
    const struct mapped_file *file = &module_map->tasks->files.items[mapping->file];
    if (mapping->pid == KERNEL_PID)
        return;
    struct jit_module *jit = jit_of(module_map, mapping->pid);
    jit->compiles |= file->kind == MAPPED_ANONYMOUS || file->kind == MAPPED_JITDUMP;
    if (file->kind == MAPPED_ANONYMOUS) {
        vector_push(&jit->code->regions, (struct range){mapping->start, mapping->end, 0});
    } else if (file->kind == MAPPED_JITDUMP) {
        jit->code->dump_path = file->path;
    } else if (file->kind == MAPPED_FILE) {
        struct binary_identity *identity =
            &module_map->binaries.items[module_map->file_binaries.items[mapping->file]]->identity;
        identity->first_offset = file->first_offset;
        identity->end_offset = file->end_offset;
    }
}

static void take_comm(struct module_map *module_map, const struct comm_interval *comm)
{
    uint32_t child = table_find(&module_map->jits, &comm->pid),
             parent = table_find(&module_map->jits, &comm->parent_pid);
    struct jit_module *jits = module_map->jits.items;
    if (child != NONE && parent != NONE && child != parent)
        jits[child].inherited = jits[parent].compiles ? jits[parent].code : jits[parent].inherited;
}

void module_map_update(struct module_map *module_map)
{
    const struct tasks *tasks = module_map->tasks;
    for (size_t i = module_map->file_binaries.count; i < tasks->files.count; i++) {
        uint32_t binary = binary_for(module_map, &tasks->files.items[i]);
        vector_push(&module_map->file_binaries, binary);
    }
    for (; module_map->mappings_seen < tasks->mappings.count; module_map->mappings_seen++)
        take_mapping(module_map, &tasks->mappings.items[module_map->mappings_seen]);
    // A forked child may compile into memory that it inherited.
    for (; module_map->tasks_seen < tasks->tasks.count; module_map->tasks_seen++) {
        const struct task *task = &tasks->tasks.items[module_map->tasks_seen];
        if (task->space.count && task->id != KERNEL_PID)
            jit_of(module_map, task->id);
    }
    for (; module_map->comms_seen < tasks->comms.count; module_map->comms_seen++)
        take_comm(module_map, &tasks->comms.items[module_map->comms_seen]);
}

void module_map_free(struct module_map *module_map)
{
    kernel_free(&module_map->kernel);
    for_each (binary, &module_map->binaries) {
        binary_free(*binary);
        free(*binary);
    }
    for_each (jit, &module_map->jits) {
        jit_code_free(jit->code);
        free(jit->code);
    }
    vector_free(&module_map->binaries);
    vector_free(&module_map->file_binaries);
    table_free(&module_map->jits);
}
