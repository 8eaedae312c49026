#include "process/resolver.h"

// Clearing a large cache would cost a short recording more than it saves.
enum { SMALL_CACHE_BITS = 12, LARGE_CACHE_BITS = 15, MANY_SAMPLES = 100000 };

void resolver_init(struct resolver *resolver, struct module_map *module_map, uint64_t sample_count)
{
    unsigned bits = sample_count < MANY_SAMPLES ? SMALL_CACHE_BITS : LARGE_CACHE_BITS;
    *resolver = (struct resolver){
        .module_map = module_map, .cache = allocate_large(sizeof *resolver->cache << bits), .cache_bits = bits};
    resolver_forget(resolver);
}

void resolver_forget(struct resolver *resolver)
{
    memset(resolver->cache, 0, sizeof *resolver->cache << resolver->cache_bits);
    memset(resolver->ranges, 0, sizeof resolver->ranges);
}

void resolver_free(struct resolver *resolver)
{
    table_free(&resolver->locations);
    table_free(&resolver->views);
    free(resolver->cache);
    resolver->cache = NULL;
}

// Looks for no files on behalf of a process that shows no sign of a jitdump's code.
static struct jit_versions jit_versions_at(const struct module_map *module_map, uint32_t pid, uint64_t time)
{
    struct jit_versions versions = {LATEST_JIT_VERSION, LATEST_JIT_VERSION};
    uint32_t number = table_find(&module_map->jits, &pid);
    if (number == NONE)
        return versions;
    const struct jit_module *jit = &module_map->jits.items[number];
    if (jit->inherited)
        versions.inherited = jit_table_version_at(jit_code_table(jit->inherited), time);
    if (jit->compiles || versions.inherited != LATEST_JIT_VERSION)
        versions.own = jit_table_version_at(jit_code_table(jit->code), time);
    return versions;
}

struct address_space address_space_at(const struct module_map *module_map, uint32_t pid, uint64_t time)
{
    return (struct address_space){pid, tasks_space_at(module_map->tasks, pid, time),
                                  jit_versions_at(module_map, pid, time), time};
}

// In the table of process `pid`, which is the space's own or an ancestor.
static bool find_jit_function(const struct module_map *module_map, const struct address_space *space, uint32_t pid,
                              uint64_t address, struct location *location)
{
    uint32_t jit = table_find(&module_map->jits, &pid), own = table_find(&module_map->jits, &space->pid);
    if (jit == NONE || own == NONE)
        return false;
    struct jit_code *code = module_map->jits.items[jit].code;
    uint32_t version = jit == own                                      ? space->jit.own
                       : code == module_map->jits.items[own].inherited ? space->jit.inherited
                                                                       : LATEST_JIT_VERSION;
    uint32_t function = jit_table_find(jit_code_table(code), version, address);
    if (function == NONE)
        return false;
    const struct jit_function *found = &code->table.functions.items[function];
    uint64_t offset = module_map->keeps_jit_offsets && found->position ? address - found->start : 0;
    *location = (struct location){offset << 32 | function, jit, LOCATION_JIT};
    return true;
}

static struct location kernel_location(const struct module_map *module_map, const struct mapping *mapping,
                                       uint64_t address)
{
    uint32_t binary = mapping ? module_map->file_binaries.items[mapping->file] : KERNEL_BINARY;
    if (binary == NONE)
        return (struct location){.source = mapping->file, .kind = LOCATION_LABELLED};
    return (struct location){binary == KERNEL_BINARY ? address : address - mapping->start + RELOCATABLE_BASE, binary,
                             LOCATION_BINARY};
}

static struct location user_location(const struct module_map *module_map, const struct address_space *space,
                                     const struct mapping *mapping, uint64_t address)
{
    struct location location = {.kind = LOCATION_UNMAPPED};
    if (mapping) {
        enum mapped_kind kind = module_map->tasks->files.items[mapping->file].kind;
        uint32_t binary = module_map->file_binaries.items[mapping->file];
        // Some kernels report the vdso's address as its offset.
        uint64_t offset = address - mapping->start + (kind == MAPPED_VDSO ? 0 : mapping->offset);
        if (binary != NONE && binary_address_of(module_map->binaries.items[binary], offset, &location.address))
            return (struct location){location.address, binary, LOCATION_BINARY};
        location = binary != NONE ? (struct location){.source = binary, .kind = LOCATION_UNPLACED}
                   : kind == MAPPED_ANONYMOUS
                       ? (struct location){NONE, table_find(&module_map->jits, &mapping->pid), LOCATION_JIT}
                       : (struct location){.source = mapping->file, .kind = LOCATION_LABELLED};
    }
    // A map also names code that a runtime compiled earlier and now maps from a file of its own format.
    if (!find_jit_function(module_map, space, space->pid, address, &location) && mapping && mapping->pid != space->pid)
        find_jit_function(module_map, space, mapping->pid, address, &location);
    return location;
}

// `number` is that of the mapping that holds the address, or NONE.
static struct location locate(const struct module_map *module_map, const struct address_space *space, uint32_t number,
                              uint64_t address)
{
    if (is_runtime_address(address))
        return (struct location){.address = runtime_frame_number(address), .kind = LOCATION_RUNTIME};
    const struct mapping *mapping = number == NONE ? NULL : &module_map->tasks->mappings.items[number];
    return space->pid == KERNEL_PID ? kernel_location(module_map, mapping, address)
                                    : user_location(module_map, space, mapping, address);
}

struct location module_map_resolve(const struct module_map *module_map, const struct address_space *space,
                                   uint64_t address)
{
    return locate(module_map, space, range_map_find(&module_map->tasks->spaces, space->version, address).value,
                  address);
}

static struct location resolve(struct resolver *resolver, const struct space_view *view, uint64_t address)
{
    enum { REGION_BITS = 18 };
    struct cached_range *cached = &resolver->ranges[(address >> REGION_BITS) % CACHED_RANGES];
    if (cached->view != view->number || address < cached->range.start || address >= cached->range.end)
        *cached = (struct cached_range){
            range_map_find(&resolver->module_map->tasks->spaces, view->space.version, address), view->number};
    return locate(resolver->module_map, &view->space, cached->range.value, address);
}

// Moves the address's entry to the front of its bucket. If there is none, it makes room there and fails.
static bool promote(struct cached_location *ways, uint32_t view, uint64_t address)
{
    struct cached_location found = ways[0];
    for (size_t i = 1; found.address != address || found.view != view; i++) {
        if (i == CACHE_WAYS)
            return false;
        struct cached_location newer = found;
        found = ways[i];
        ways[i] = newer;
    }
    ways[0] = found;
    return true;
}

uint32_t resolver_search(struct resolver *resolver, const struct space_view *view, uint64_t address)
{
    struct cached_location *ways = resolver_bucket(resolver, address)->ways;
    if (!promote(ways, view->number, address)) {
        struct location location = resolve(resolver, view, address);
        ways[0] = (struct cached_location){address, view->number, table_intern(&resolver->locations, &location)};
    }
    return ways[0].location;
}

void resolver_prepare(struct resolver *resolver, const struct location_query *const *queries, size_t count)
{
    const struct location_query *missing[LOOKUP_BATCH_SIZE];
    struct location locations[LOOKUP_BATCH_SIZE];
    size_t missing_count = 0;
    for (size_t i = 0; i < count; i++)
        prefetch(resolver_bucket(resolver, queries[i]->address));
    for (size_t i = 0; i < count; i++)
        if (!promote(resolver_bucket(resolver, queries[i]->address)->ways, queries[i]->view.number,
                     queries[i]->address))
            missing[missing_count++] = queries[i];
    for (size_t i = 0; i < missing_count; i++)
        locations[i] = resolve(resolver, &missing[i]->view, missing[i]->address);
    for (enum prefetch_stage stage = PREFETCH_SLOT; stage <= PREFETCH_ITEM; stage++)
        for (size_t i = 0; i < missing_count; i++)
            table_prefetch(&resolver->locations, &locations[i], stage);
    for (size_t i = 0; i < missing_count; i++)
        resolver_bucket(resolver, missing[i]->address)->ways[0] = (struct cached_location){
            missing[i]->address, missing[i]->view.number, table_intern(&resolver->locations, &locations[i])};
}
