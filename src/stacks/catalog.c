#include "stacks/catalog.h"

#include "perfdata/format.h"

static uint32_t add_binary(struct catalog *catalog, struct binary_identity identity)
{
    struct binary *binary = allocate(1, sizeof *binary);
    binary->identity = identity;
    binary->search = catalog->search;
    vector_push(&catalog->binaries, binary);
    return (uint32_t)catalog->binaries.count - 1;
}

void catalog_init(struct catalog *catalog, const struct tasks *tasks, struct search *search,
                  const struct build_id *kernel_id, bool monotonic)
{
    *catalog = (struct catalog){.tasks = tasks, .search = search, .monotonic = monotonic};
    add_binary(catalog, (struct binary_identity){.kind = BINARY_KERNEL, .path = KERNEL_NAME, .build_id = *kernel_id});
    catalog->kernel.image = catalog->binaries.items[KERNEL_BINARY];
}

static uint32_t binary_for(struct catalog *catalog, const struct mapped_file *file)
{
    const struct mapping *mapping = &catalog->tasks->mappings.items[file->first_mapping];
    struct binary_identity identity = {
        .kind = file->kind == MAPPED_FILE   ? BINARY_USER
                : file->kind == MAPPED_VDSO ? BINARY_VDSO
                                            : BINARY_KERNEL_MODULE,
        .path = file->path,
        .build_id = file->build_id,
        .id_is_late = file->id_is_late,
        .first_mapped = file->first_mapped,
        .inode = file->inode,
        .generation = file->generation,
        .pid = mapping->pid,
        .start = mapping->start,
        .end = mapping->end,
        .first_offset = mapping->offset,
    };
    if (file->kind == MAPPED_KERNEL) {
        struct binary_identity *kernel = &catalog->kernel.image->identity;
        identity.kind = BINARY_KERNEL;
        identity.build_id = identity.build_id.size ? identity.build_id : kernel->build_id;
        *kernel = identity;
        return KERNEL_BINARY;
    }
    if (file->kind != MAPPED_FILE && file->kind != MAPPED_VDSO && file->kind != MAPPED_KERNEL_MODULE)
        return NONE;
    return add_binary(catalog, identity);
}

static struct catalog_jit *jit_of(struct catalog *catalog, uint32_t pid)
{
    struct catalog_jit *entry = table_entry(&catalog->jits, &pid);
    if (!entry->code) {
        entry->code = allocate(1, sizeof *entry->code);
        entry->code->pid = pid;
        // What was mapped before the recording is dated 0.
        entry->code->is_young = tasks_space_at(catalog->tasks, pid, 0) == EMPTY_RANGE_MAP;
        entry->code->search = catalog->search;
        entry->code->monotonic = catalog->monotonic;
    }
    return entry;
}

static void take_mapping(struct catalog *catalog, const struct mapping *mapping)
{
    const struct mapped_file *file = &catalog->tasks->files.items[mapping->file];
    if (mapping->pid == KERNEL_PID)
        return;
    struct catalog_jit *jit = jit_of(catalog, mapping->pid);
    jit->compiles |= file->kind == MAPPED_ANONYMOUS || file->kind == MAPPED_JITDUMP;
    if (file->kind == MAPPED_ANONYMOUS) {
        vector_push(&jit->code->regions, (struct range){mapping->start, mapping->end, 0});
    } else if (file->kind == MAPPED_JITDUMP) {
        jit->code->dump_path = file->path;
    } else if (file->kind == MAPPED_FILE) {
        struct binary_identity *identity =
            &catalog->binaries.items[catalog->file_binaries.items[mapping->file]]->identity;
        identity->first_offset = MIN(identity->first_offset, mapping->offset);
        identity->end_offset = MAX(identity->end_offset, mapping->offset + (mapping->end - mapping->start));
    }
}

static void take_life(struct catalog *catalog, const struct life *life)
{
    uint32_t child = table_find(&catalog->jits, &life->pid), parent = table_find(&catalog->jits, &life->parent_pid);
    struct catalog_jit *jits = catalog->jits.items;
    if (child != NONE && parent != NONE && child != parent)
        jits[child].inherited = jits[parent].compiles ? jits[parent].code : jits[parent].inherited;
}

void catalog_update(struct catalog *catalog)
{
    const struct tasks *tasks = catalog->tasks;
    for (size_t i = catalog->file_binaries.count; i < tasks->files.count; i++) {
        uint32_t binary = binary_for(catalog, &tasks->files.items[i]);
        vector_push(&catalog->file_binaries, binary);
    }
    for (; catalog->mappings_seen < tasks->mappings.count; catalog->mappings_seen++)
        take_mapping(catalog, &tasks->mappings.items[catalog->mappings_seen]);
    // A forked child may compile into memory that it inherited.
    for (; catalog->tasks_seen < tasks->tasks.count; catalog->tasks_seen++) {
        const struct task *task = &tasks->tasks.items[catalog->tasks_seen];
        if (task->space.count && task->id != KERNEL_PID)
            jit_of(catalog, task->id);
    }
    for (; catalog->lives_seen < tasks->lives.count; catalog->lives_seen++)
        take_life(catalog, &tasks->lives.items[catalog->lives_seen]);
}

void catalog_free(struct catalog *catalog)
{
    kernel_free(&catalog->kernel);
    for_each (binary, &catalog->binaries) {
        binary_free(*binary);
        free(*binary);
    }
    for_each (jit, &catalog->jits) {
        jit_code_free(jit->code);
        free(jit->code);
    }
    vector_free(&catalog->binaries);
    vector_free(&catalog->file_binaries);
    table_free(&catalog->jits);
}
