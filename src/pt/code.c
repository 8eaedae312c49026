#include "pt/code.h"

enum { LATER_SPACES = 8 };

void traced_code_init(struct traced_code *code, const struct pt_trace *trace, struct catalog *catalog)
{
    *code = (struct traced_code){.trace = trace, .catalog = catalog};
    code->indexes = allocate(catalog->binaries.count, sizeof *code->indexes);
    pthread_mutex_init(&code->lock, NULL);
    struct file file;
    const char *folder = catalog->search->folder;
    code->kernel = folder && file_open(&file, folder, "kcore_dir/kcore") ? elf_open(file, "kcore") : NULL;
}

void traced_code_free(struct traced_code *code)
{
    for (size_t i = 0; i < code->catalog->binaries.count; i++)
        function_index_free(&code->indexes[i]);
    free(code->indexes);
    elf_close(code->kernel);
    table_free(&code->functions);
}

struct address_space space_holding(const struct traced_code *code, struct address_space space, uint64_t address)
{
    const struct tasks *tasks = code->catalog->tasks;
    if (is_kernel_address(address))
        return address_space_at(code->catalog, KERNEL_PID, UINT64_MAX);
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

static struct place intern_place(struct traced_code *code, struct site site, const struct function_index *index,
                                 uint64_t start)
{
    pthread_mutex_lock(&code->lock);
    size_t known = code->functions.count;
    struct place place = {.function = table_intern(&code->functions, &site)};
    if (place.function == known && index)
        code->functions.items[known].traits = function_traits(index, start);
    place.traits = code->functions.items[place.function].traits;
    pthread_mutex_unlock(&code->lock);
    return place;
}

uint32_t intern_function(struct traced_code *code, struct site site)
{
    return intern_place(code, site, NULL, 0).function;
}

struct site function_site(struct traced_code *code, uint32_t function)
{
    pthread_mutex_lock(&code->lock);
    struct site site = code->functions.items[function].site;
    pthread_mutex_unlock(&code->lock);
    return site;
}

static void take_bytes(struct code_excerpt *excerpt, struct bytes bytes)
{
    excerpt->size = MIN(bytes.size, sizeof excerpt->bytes);
    if (excerpt->size)
        memcpy(excerpt->bytes, bytes.data, excerpt->size);
}

// `site` is that of `address`, and `own` is that address as `bounds` count.
static void take_function(struct traced_code *code, struct code_excerpt *excerpt, struct site site,
                          const struct function_index *index, struct function_bounds bounds, uint64_t address,
                          uint64_t own)
{
    if (bounds.start == bounds.end) {
        site = site.kind == SITE_BINARY ? (struct site){.source = site.source, .kind = SITE_UNPLACED} : site;
        excerpt->place = (struct place){intern_function(code, site), TRAIT_UNBOUNDED};
        return;
    }
    site.address -= site.kind == SITE_BINARY ? own - bounds.start : 0;
    excerpt->place = intern_place(code, site, index, bounds.start);
    excerpt->place.traits |= own == bounds.start ? TRAIT_START : 0;
    excerpt->function_end = address + MIN(bounds.end - own, LONGEST_CODE);
}

static void apply_poke(const struct pt_trace *trace, struct code_excerpt *excerpt, uint64_t address,
                       const struct poke *poke, uint32_t version)
{
    uint64_t size = string_length_at(&trace->poked_code, version), skipped = address - MIN(address, poke->address);
    uint64_t offset = poke->address + skipped - address;
    if (skipped >= size || offset > MIN(excerpt->size, sizeof excerpt->bytes - 1))
        return;
    size = MIN(size - skipped, sizeof excerpt->bytes - offset);
    memcpy(excerpt->bytes + offset, string_at(&trace->poked_code, version) + skipped, size);
    excerpt->size = MAX(excerpt->size, offset + size);
}

// The copy may be from any moment, so later pokes are undone and earlier ones done again.
static void read_kernel(struct traced_code *code, size_t poke_count, uint64_t address, struct code_excerpt *excerpt)
{
    if (!code->kernel)
        return;
    take_bytes(excerpt, elf_bytes_at(code->kernel, address));
    const struct poke *pokes = code->trace->pokes.items;
    for (size_t i = code->trace->pokes.count; i > poke_count; i--)
        apply_poke(code->trace, excerpt, address, &pokes[i - 1], pokes[i - 1].old_code);
    for (size_t i = 0; i < poke_count; i++)
        apply_poke(code->trace, excerpt, address, &pokes[i], pokes[i].new_code);
}

void read_code(struct traced_code *code, const struct address_space *space, size_t poke_count, uint64_t address,
               struct code_excerpt *excerpt)
{
    struct catalog *catalog = code->catalog;
    struct site site = site_of(catalog, space, address);
    struct function_bounds bounds = {0};
    excerpt->size = 0;
    excerpt->function_end = UINT64_MAX;
    excerpt->is_code = site.kind != SITE_UNMAPPED &&
                       (site.kind != SITE_UNPLACED || !binary_code(catalog->binaries.items[site.source]));
    if (space->pid == KERNEL_PID) {
        read_kernel(code, poke_count, address, excerpt);
        struct function_index *index = &code->indexes[KERNEL_BINARY];
        bounds = excerpt->size ? function_in_kernel(index, &catalog->kernel, address) : bounds;
        site = excerpt->size ? site : (struct site){.source = KERNEL_BINARY, .kind = SITE_UNPLACED};
        take_function(code, excerpt, site, index, bounds, address, address);
        excerpt->place.traits |= TRAIT_KERNEL;
    } else if (site.kind == SITE_BINARY) {
        struct binary *binary = catalog->binaries.items[site.source];
        struct function_index *index = &code->indexes[site.source];
        take_bytes(excerpt, elf_bytes_at(binary->code, site.address));
        take_function(code, excerpt, site, index, function_in_binary(index, binary, site.address), address,
                      site.address);
        excerpt->place.traits |= site.address == binary->code->entry ? TRAIT_ENTRY : 0;
    } else {
        if (site.kind == SITE_JIT && site.address != NONE) {
            const struct jit_function *function =
                &catalog->jits.items[site.source].code->table.functions.items[site.address];
            bounds = (struct function_bounds){function->start, function->start + function->size, NULL};
            take_bytes(excerpt, bytes_slice(function->code, address - function->start, bounds.end - address));
        }
        take_function(code, excerpt, site, NULL, bounds, address, address);
    }
}
