#include "stacks/sites.h"

// Clearing a large cache would cost a short recording more than it saves.
enum { SMALL_CACHE_BITS = 12, LARGE_CACHE_BITS = 15, MANY_SAMPLES = 100000 };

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
}

void site_finder_free(struct site_finder *finder)
{
    table_free(&finder->sites);
    table_free(&finder->views);
    vector_free(&finder->rules);
    arena_free(&finder->arena);
    free(finder->cache);
    finder->cache = NULL;
}

// Looks for no files on behalf of a process that shows no sign of a jitdump's code.
static struct jit_versions jit_versions_at(const struct catalog *catalog, uint32_t pid, uint64_t time)
{
    struct jit_versions versions = {LATEST_JIT_VERSION, LATEST_JIT_VERSION};
    uint32_t number = table_find(&catalog->jits, &pid);
    if (number == NONE)
        return versions;
    const struct catalog_jit *jit = &catalog->jits.items[number];
    if (jit->inherited)
        versions.inherited = jit_table_version_at(jit_code_table(jit->inherited), time);
    if (jit->compiles || versions.inherited != LATEST_JIT_VERSION)
        versions.own = jit_table_version_at(jit_code_table(jit->code), time);
    return versions;
}

struct address_space address_space_at(const struct catalog *catalog, uint32_t pid, uint64_t time)
{
    return (struct address_space){pid, tasks_space_at(catalog->tasks, pid, time), jit_versions_at(catalog, pid, time),
                                  time};
}

// In the table of process `pid`, which is the space's own or an ancestor.
static bool find_jit_function(const struct catalog *catalog, const struct address_space *space, uint32_t pid,
                              uint64_t address, struct site *site)
{
    uint32_t jit = table_find(&catalog->jits, &pid), own = table_find(&catalog->jits, &space->pid);
    if (jit == NONE || own == NONE)
        return false;
    struct jit_code *code = catalog->jits.items[jit].code;
    uint32_t version = jit == own                                   ? space->jit.own
                       : code == catalog->jits.items[own].inherited ? space->jit.inherited
                                                                    : LATEST_JIT_VERSION;
    uint32_t function = jit_table_find(jit_code_table(code), version, address);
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
    if (!find_jit_function(catalog, space, space->pid, address, &site) && mapping && mapping->pid != space->pid)
        find_jit_function(catalog, space, mapping->pid, address, &site);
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

// Moves the address's entry to the front of its bucket. If there is none, it makes room there and fails.
static bool promote(struct cached_site *ways, uint32_t view, uint64_t address)
{
    struct cached_site found = ways[0];
    for (size_t i = 1; found.address != address || found.view != view; i++) {
        if (i == CACHE_WAYS)
            return false;
        struct cached_site newer = found;
        found = ways[i];
        ways[i] = newer;
    }
    ways[0] = found;
    return true;
}

uint32_t site_search(struct site_finder *finder, const struct space_view *view, uint64_t address)
{
    struct cached_site *ways = site_bucket_of(finder, address)->ways;
    if (!promote(ways, view->number, address)) {
        struct site site = site_of(finder->catalog, &view->space, address);
        ways[0] = (struct cached_site){address, view->number, table_intern(&finder->sites, &site)};
    }
    return ways[0].site;
}

void sites_prepare(struct site_finder *finder, const struct site_query *const *queries, size_t count)
{
    const struct site_query *missing[LOOKUP_BATCH_SIZE];
    struct site sites[LOOKUP_BATCH_SIZE];
    size_t missing_count = 0;
    for (size_t i = 0; i < count; i++)
        if (!promote(site_bucket_of(finder, queries[i]->address)->ways, queries[i]->view.number, queries[i]->address))
            missing[missing_count++] = queries[i];
    for (size_t i = 0; i < missing_count; i++) {
        sites[i] = site_of(finder->catalog, &missing[i]->view.space, missing[i]->address);
        table_prefetch(&finder->sites, &sites[i], PREFETCH_SLOT);
    }
    for (size_t i = 0; i < missing_count; i++)
        table_prefetch(&finder->sites, &sites[i], PREFETCH_ITEM);
    for (size_t i = 0; i < missing_count; i++)
        site_bucket_of(finder, missing[i]->address)->ways[0] =
            (struct cached_site){missing[i]->address, missing[i]->view.number, table_intern(&finder->sites, &sites[i])};
}

struct site_rule site_find_rule(struct site_finder *finder, const struct architecture *architecture, uint32_t number,
                                uint64_t address)
{
    struct site site = finder->sites.items[number];
    if (site.kind == SITE_JIT && site.address != NONE) {
        const struct jit_function *function =
            &finder->catalog->jits.items[site.source].code->table.functions.items[site.address];
        return (struct site_rule){
            .rule = rule_in_jit_code(architecture, function->name, address - function->start, function->size)};
    }
    if (site.kind != SITE_BINARY)
        return (struct site_rule){.rule = &frame_pointer_rule};
    while (finder->rules.count <= number)
        vector_push(&finder->rules, (struct site_rule){0});
    const struct unwind_rule *rule =
        rule_in_binary(architecture, finder->catalog->binaries.items[site.source], site.address, &finder->arena);
    return finder->rules.items[number] = (struct site_rule){rule, shortcut_of(architecture, rule)};
}
