#include "stacks/sites.h"

// Clearing a large cache would cost a short recording more than it saves.
enum { SMALL_CACHE_BITS = 13, LARGE_CACHE_BITS = 16, MANY_SAMPLES = 100000 };

void site_finder_init(struct site_finder *finder, struct catalog *catalog, uint64_t sample_count)
{
    unsigned bits = sample_count < MANY_SAMPLES ? SMALL_CACHE_BITS : LARGE_CACHE_BITS;
    *finder = (struct site_finder){
        .catalog = catalog, .cache = allocate_large(sizeof *finder->cache << bits), .cache_bits = bits};
    site_finder_forget(finder);
}

void site_finder_forget(struct site_finder *finder)
{
    memset(finder->cache, 0, sizeof *finder->cache << finder->cache_bits);
    finder->cache[0].address = 1; // the only entry in which a zeroed address could be looked for
}

void site_finder_free(struct site_finder *finder)
{
    table_free(&finder->sites);
    vector_free(&finder->rules);
    arena_free(&finder->arena);
    free(finder->cache);
    finder->cache = NULL;
}

struct address_space address_space_at(const struct catalog *catalog, uint32_t pid, uint64_t time)
{
    struct address_space space = {.pid = pid, .version = tasks_space_at(catalog->tasks, pid, time), .time = time};
    uint32_t jit = table_find(&catalog->jits, &pid);
    // Only a jitdump changes over time.
    if (jit != NONE && catalog->jits.items[jit].code->dump_path)
        space.jit_version = jit_table_version_at(jit_code_table(catalog->jits.items[jit].code), time);
    return space;
}

static bool find_jit_function(const struct catalog *catalog, uint32_t pid, uint64_t time, uint64_t address,
                              struct site *site)
{
    uint32_t jit = table_find(&catalog->jits, &pid);
    if (jit == NONE)
        return false;
    const struct jit_table *table = jit_code_table(catalog->jits.items[jit].code);
    uint32_t function = jit_table_find(table, jit_table_version_at(table, time), address);
    if (function != NONE)
        *site = (struct site){function, jit, SITE_JIT};
    return function != NONE;
}

static struct site kernel_site(const struct catalog *catalog, const struct mapping *mapping, uint64_t address)
{
    uint32_t binary = mapping ? catalog->file_binaries.items[mapping->file] : KERNEL_BINARY;
    if (binary == NONE)
        return (struct site){.source = mapping->file, .kind = SITE_LABELLED};
    return (struct site){binary == KERNEL_BINARY ? address : address - mapping->start + RELOCATABLE_BASE, binary,
                         SITE_BINARY};
}

static struct site user_site(const struct catalog *catalog, const struct address_space *space,
                             const struct mapping *mapping, uint64_t address)
{
    struct site site = {.kind = SITE_UNMAPPED};
    if (mapping) {
        enum mapped_kind kind = catalog->tasks->files.items[mapping->file].kind;
        uint32_t binary = catalog->file_binaries.items[mapping->file];
        // Some kernels report the vdso's address as its offset.
        uint64_t offset = address - mapping->start + (kind == MAPPED_VDSO ? 0 : mapping->offset);
        if (binary != NONE && binary_address_of(catalog->binaries.items[binary], offset, &site.address))
            return (struct site){site.address, binary, SITE_BINARY};
        site = binary != NONE             ? (struct site){.source = binary, .kind = SITE_UNPLACED}
               : kind == MAPPED_ANONYMOUS ? (struct site){NONE, table_find(&catalog->jits, &mapping->pid), SITE_JIT}
                                          : (struct site){.source = mapping->file, .kind = SITE_LABELLED};
    }
    // A map also names code that a runtime compiled earlier and now maps from a file of its own format.
    if (!find_jit_function(catalog, space->pid, space->time, address, &site) && mapping)
        find_jit_function(catalog, mapping->pid, space->time, address, &site);
    return site;
}

struct site site_of(const struct catalog *catalog, const struct address_space *space, uint64_t address)
{
    const struct tasks *tasks = catalog->tasks;
    uint32_t found = range_map_find(&tasks->spaces, space->version, address).value;
    const struct mapping *mapping = found == NONE ? NULL : &tasks->mappings.items[found];
    return space->pid == KERNEL_PID ? kernel_site(catalog, mapping, address)
                                    : user_site(catalog, space, mapping, address);
}

void site_cache_fill(struct site_finder *finder, const struct address_space *space, uint64_t address,
                     struct cached_site *entry)
{
    struct site site = site_of(finder->catalog, space, address);
    *entry = (struct cached_site){
        address, space->pid, space->version, space->jit_version, table_intern(&finder->sites, &site), NULL};
}

const struct unwind_rule *site_find_rule(struct site_finder *finder, const struct architecture *architecture,
                                         const struct cached_site *entry)
{
    struct site site = finder->sites.items[entry->site];
    if (site.kind == SITE_JIT && site.address != NONE) {
        const struct jit_function *function =
            &finder->catalog->jits.items[site.source].code->table.functions.items[site.address];
        return rule_in_jit_code(architecture, function->name, entry->address - function->start, function->size);
    }
    if (site.kind != SITE_BINARY)
        return &frame_pointer_rule;
    while (finder->rules.count <= entry->site)
        vector_push(&finder->rules, NULL);
    const struct unwind_rule **rule = &finder->rules.items[entry->site];
    if (!*rule)
        *rule =
            rule_in_binary(architecture, finder->catalog->binaries.items[site.source], site.address, &finder->arena);
    return *rule;
}
