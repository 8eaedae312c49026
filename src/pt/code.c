#include "pt/code.h"

enum { LATER_SPACES = 8 };

void traced_code_init(struct traced_code *code, const struct pt_trace *trace, struct module_map *module_map)
{
    *code = (struct traced_code){.trace = trace, .module_map = module_map};
    code->indexes = allocate(module_map->binaries.count, sizeof *code->indexes);
    pthread_mutex_init(&code->lock, NULL);
    struct file file;
    const char *folder = module_map->search->folder;
    code->kernel = folder && file_open(&file, folder, "kcore_dir/kcore") ? elf_open(file, "kcore") : NULL;
}

void traced_code_free(struct traced_code *code)
{
    for (size_t i = 0; i < code->module_map->binaries.count; i++)
        function_index_free(&code->indexes[i]);
    free(code->indexes);
    elf_close(code->kernel);
    table_free(&code->functions);
}

struct address_space space_holding(const struct traced_code *code, struct address_space space, uint64_t address)
{
    const struct tasks *tasks = code->module_map->tasks;
    if (is_kernel_address(address))
        return address_space_at(code->module_map, KERNEL_PID, UINT64_MAX);
    uint32_t task = table_find(&tasks->tasks, &space.pid);
    if (task == NONE || range_map_find(&tasks->spaces, space.version, address).value != NONE)
        return space;
    const history *versions = &tasks->tasks.items[task].space;
    size_t first = count_up_to(versions->items, versions->count, sizeof *versions->items, space.time);
    for (size_t i = first; i < MIN(versions->count, first + LATER_SPACES); i++) {
        if (range_map_find(&tasks->spaces, versions->items[i].value, address).value != NONE) {
            space.version = versions->items[i].value;
            break;
        }
    }
    return space;
}

static struct pt_place intern_place(struct traced_code *code, struct location location,
                                    const struct function_index *index, uint64_t start)
{
    pthread_mutex_lock(&code->lock);
    size_t known = code->functions.count;
    struct pt_place place = {.function = table_intern(&code->functions, &location)};
    if (place.function == known && index)
        code->functions.items[known].traits = function_traits(index, start);
    place.traits = code->functions.items[place.function].traits;
    pthread_mutex_unlock(&code->lock);
    return place;
}

uint32_t intern_function(struct traced_code *code, struct location location)
{
    return intern_place(code, location, NULL, 0).function;
}

struct location function_location(struct traced_code *code, uint32_t function)
{
    pthread_mutex_lock(&code->lock);
    struct location location = code->functions.items[function].location;
    pthread_mutex_unlock(&code->lock);
    return location;
}

static void take_bytes(struct code_excerpt *excerpt, struct bytes bytes)
{
    excerpt->size = MIN(bytes.size, sizeof excerpt->bytes);
    if (excerpt->size)
        memcpy(excerpt->bytes, bytes.data, excerpt->size);
}

// `location` is that of `address`, and `own` is the same address in the terms of `bounds`.
static void take_function(struct traced_code *code, struct code_excerpt *excerpt, struct location location,
                          const struct function_index *index, struct function_bounds bounds, uint64_t address,
                          uint64_t own)
{
    if (bounds.start == bounds.end) {
        location = location.kind == LOCATION_BINARY
                       ? (struct location){.source = location.source, .kind = LOCATION_UNPLACED}
                       : location;
        excerpt->place = (struct pt_place){intern_function(code, location), TRAIT_UNBOUNDED};
        return;
    }
    location.address -= location.kind == LOCATION_BINARY ? own - bounds.start : 0;
    excerpt->place = intern_place(code, location, index, bounds.start);
    excerpt->place.traits |= own == bounds.start ? TRAIT_START : 0;
    excerpt->function_end = address + MIN(bounds.end - own, LONGEST_CODE);
}

static void apply_poke(const struct pt_trace *trace, struct code_excerpt *excerpt, uint64_t address,
                       const struct text_poke *poke, uint32_t version)
{
    uint64_t size = string_length_at(&trace->poked_code, version), skipped = address - MIN(address, poke->address);
    uint64_t offset = poke->address + skipped - address;
    if (skipped >= size || offset > MIN(excerpt->size, sizeof excerpt->bytes - 1))
        return;
    size = MIN(size - skipped, sizeof excerpt->bytes - offset);
    memcpy(excerpt->bytes + offset, string_at(&trace->poked_code, version) + skipped, size);
    excerpt->size = MAX(excerpt->size, offset + size);
}

// The kcore may have been copied at any moment, so later pokes are undone and earlier ones are applied again.
static void read_kernel(struct traced_code *code, size_t poke_count, uint64_t address, struct code_excerpt *excerpt)
{
    if (!code->kernel)
        return;
    take_bytes(excerpt, elf_bytes_at(code->kernel, address));
    const struct text_poke *pokes = code->trace->pokes.items;
    for (size_t i = code->trace->pokes.count; i > poke_count; i--)
        apply_poke(code->trace, excerpt, address, &pokes[i - 1], pokes[i - 1].old_code);
    for (size_t i = 0; i < poke_count; i++)
        apply_poke(code->trace, excerpt, address, &pokes[i], pokes[i].new_code);
}

void read_code(struct traced_code *code, const struct address_space *space, size_t poke_count, uint64_t address,
               struct code_excerpt *excerpt)
{
    struct module_map *module_map = code->module_map;
    struct location location = module_map_resolve(module_map, space, address);
    struct function_bounds bounds = {0};
    excerpt->size = 0;
    excerpt->function_end = UINT64_MAX;
    excerpt->is_code =
        location.kind != LOCATION_UNMAPPED &&
        (location.kind != LOCATION_UNPLACED || !binary_code(module_map->binaries.items[location.source]));
    if (space->pid == KERNEL_PID) {
        read_kernel(code, poke_count, address, excerpt);
        struct function_index *index = &code->indexes[KERNEL_BINARY];
        bounds = excerpt->size ? function_in_kernel(index, &module_map->kernel, address) : bounds;
        location = excerpt->size ? location : (struct location){.source = KERNEL_BINARY, .kind = LOCATION_UNPLACED};
        take_function(code, excerpt, location, index, bounds, address, address);
        excerpt->place.traits |= TRAIT_KERNEL;
    } else if (location.kind == LOCATION_BINARY) {
        struct binary *binary = module_map->binaries.items[location.source];
        struct function_index *index = &code->indexes[location.source];
        take_bytes(excerpt, elf_bytes_at(binary->code, location.address));
        take_function(code, excerpt, location, index, function_in_binary(index, binary, location.address), address,
                      location.address);
        excerpt->place.traits |= location.address == binary->code->entry ? TRAIT_ENTRY : 0;
    } else {
        if (location.kind == LOCATION_JIT && location.address != NONE) {
            const struct jit_function *function =
                &module_map->jits.items[location.source].code->table.functions.items[location.address];
            bounds = (struct function_bounds){function->start, function->start + function->size, NULL};
            take_bytes(excerpt, bytes_slice(function->code, address - function->start, bounds.end - address));
        }
        take_function(code, excerpt, location, NULL, bounds, address, address);
    }
}
