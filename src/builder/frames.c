#include "builder/frames.h"

#include "base/sort.h"
#include "builder/extents.h"
#include "runtime/perf_map/jit_name.h"
#include "symbols/demangle.h"
#include "unwind/entry.h"

#include <inttypes.h>

struct placed_location {
    uint64_t address;
    uint32_t location;
};

typedef VECTOR(struct placed_location) placed_locations;

// A name that comes from a symbol or a DWARF string keeps its pointer, which saves hashing its text again.
struct known_text {
    const char *text;
    uint32_t string;
};

// The state of frame_builder_run().
struct namer {
    struct frame_builder *builder;
    const struct builder_context *context;
    struct profile *profile;
    TABLE(struct known_text) texts;
    text_buffer text;
};

struct location frame_builder_add_named(struct frame_builder *builder, const uint32_t *frames, size_t count)
{
    struct location location = {builder->frames.count, (uint32_t)count, LOCATION_NAMED};
    for (size_t i = 0; i < count; i++)
        vector_push(&builder->frames, frames[i]);
    return location;
}

// Runs the symbolizer on the locations that lie in binaries. Returns them, sorted by address.
static placed_locations symbolize(struct frame_builder *builder)
{
    const struct builder_context *context = builder->modules->context;
    struct module_map *map = context->module_map;
    placed_locations placed = {0};
    vector_reserve(&placed, builder->locations.count);
    for (uint32_t i = 0; i < builder->locations.count; i++)
        if (builder->locations.items[i].kind == LOCATION_BINARY)
            vector_push(&placed, (struct placed_location){builder->locations.items[i].address, i});
    vector_sort_by_number(&placed);
    vector_reserve(&builder->queries, map->binaries.count); // The modules point to the queries, which must not move.
    for_each (place, &placed) {
        uint32_t binary = builder->locations.items[place->location].source;
        struct binary_module *entry = module_builder_entry(builder->modules, binary);
        if (!entry->query) {
            vector_push(&builder->queries, (struct symbol_query){.binary = map->binaries.items[binary]});
            entry->query = vector_last(&builder->queries);
        }
        vector_push(&entry->query->addresses, place->address);
    }
    const struct load_options *options = context->options;
    struct symbol_query_options wanted = {options->inlined && !context->names_only_functions,
                                          options->lines && !context->names_only_functions, options->jobs,
                                          &options->progress};
    builder->arenas = allocate(options->jobs, sizeof *builder->arenas);
    symbolize_queries(builder->queries.items, builder->queries.count, &map->kernel, wanted, builder->arenas);
    return placed;
}

static uint32_t intern_by_pointer(struct namer *namer, const char *text)
{
    struct known_text *known = table_entry(&namer->texts, &text);
    if (!known->string)
        known->string = profile_string(namer->profile, text);
    return known->string;
}

static void add_frame(struct namer *namer, struct frame frame)
{
    vector_push(&namer->builder->frames, table_intern(&namer->profile->frames, &frame));
}

static struct frame frame_in(const struct profile *profile, uint32_t module)
{
    return (struct frame){.module = module, .kind = (uint8_t)profile->modules.items[module].kind};
}

struct frame unnamed_frame(struct profile *profile, uint32_t module, uint64_t function_start)
{
    const char *name = profile_text(profile, profile->modules.items[module].name);
    bool is_bracketed = *name == '[' && ends_with(name, "]");
    AUTO_FREE char *label = format_string(function_start ? "[%.*s+0x%" PRIx64 "]" : "[%.*s]",
                                          (int)strlen(name) - 2 * is_bracketed, name + is_bracketed, function_start);
    struct frame frame = frame_in(profile, module);
    frame.name = profile_string(profile, label);
    frame.unnamed = true;
    return frame;
}

static void add_binary_frames(struct namer *namer, const struct location *location, const struct address_frames *name)
{
    uint32_t module = module_builder_binary(namer->builder->modules, location->source);
    for (uint32_t i = 0; i <= name->inlined_count; i++) {
        const struct source_frame *source = i ? &name->inlined[i - 1] : &name->function;
        bool named = source->name && *source->name;
        struct frame frame = named ? frame_in(namer->profile, module)
                                   : unnamed_frame(namer->profile, module, i ? 0 : name->function_start);
        frame.name = named ? intern_by_pointer(namer, source->name) : frame.name;
        frame.file = source->file ? intern_by_pointer(namer, source->file) : 0;
        frame.line = source->line;
        frame.inlined = i > 0;
        frame.start_line = namer->context->options->addresses && source->line ? source->start_line : 0;
        frame.address = namer->context->options->addresses ? location->address : 0;
        add_frame(namer, frame);
    }
}

void add_jit_frame_name(text_buffer *text, const char *name, const struct load_options *options)
{
    if (options->tiers || !jit_name_add_script(text, name))
        demangle_jit_name(name, text);
}

static void add_jit_frame(struct namer *namer, const struct location *location)
{
    uint32_t module = module_builder_jit(namer->builder->modules, location->source);
    if (location->address == NONE) {
        add_frame(namer, unnamed_frame(namer->profile, module, 0));
        return;
    }
    text_cut(&namer->text, 0);
    const char *name = module_map_jit_function(namer->context->module_map, *location)->name;
    add_jit_frame_name(&namer->text, name, namer->context->options);
    struct frame frame = frame_in(namer->profile, module);
    frame.name = profile_string(namer->profile, text_string(&namer->text));
    frame.address = module_map_jit_position(namer->context->module_map, *location);
    if (frame.address && namer->context->options->lines) {
        struct jit_line line =
            jit_table_line_at(&namer->context->module_map->jits.items[location->source].code->table, frame.address);
        frame.file = profile_string(namer->profile, line.file);
        frame.line = line.number;
    }
    add_frame(namer, frame);
    if (starts_with(name, PYTHON_TRAMPOLINE))
        table_intern(&namer->builder->trampolines, vector_last(&namer->builder->frames));
}

static void add_runtime_frame(struct namer *namer, const struct location *location)
{
    const struct runtime_frames *table = namer->context->runtime_frames;
    const struct load_options *options = namer->context->options;
    struct profile *profile = namer->profile;
    uint32_t entry = table ? table_find(&table->frames, &(uint32_t){(uint32_t)location->address}) : NONE;
    if (entry == NONE) {
        add_frame(namer, (struct frame){profile_string(profile, "[unknown]"), NONE, .unnamed = true});
        return;
    }
    const struct runtime_frame *stored = &table->frames.items[entry].frame;
    uint32_t module = module_builder_runtime(namer->builder->modules, string_at(&table->strings, stored->runtime));
    struct frame frame = frame_in(profile, module);
    if (stored->flags & RUNTIME_FRAME_UNNAMED)
        frame = unnamed_frame(profile, module, 0);
    else
        frame.name = profile_string(profile, string_at(&table->strings, stored->name));
    frame.file = options->lines ? profile_string(profile, string_at(&table->strings, stored->file)) : 0;
    frame.line = options->lines ? stored->line : 0;
    frame.inlined = stored->flags & RUNTIME_FRAME_INLINED;
    if (options->inlined || !frame.inlined)
        add_frame(namer, frame);
    if (stored->plumbing && !options->native) {
        AUTO_FREE char *path =
            binary_plain_path(&(struct binary_identity){.path = string_at(&table->strings, stored->plumbing)});
        table_intern(&namer->builder->interpreters, &(uint32_t){profile_string(profile, path)});
    }
}

// Adds the frame of a location that the symbolizer has nothing to say about.
static void add_other_frame(struct namer *namer, const struct location *location)
{
    static const char *const names[] = {[LOCATION_GUEST] = "[guest]",
                                        [LOCATION_UNMAPPED] = "[unknown]",
                                        [LOCATION_NO_STACK] = NO_STACK_NAME,
                                        [LOCATION_NOT_SAMPLED] = NOT_SAMPLED_NAME,
                                        [LOCATION_GAP] = "[gap]",
                                        [LOCATION_UNTRACED] = "[untraced]"};
    struct profile *profile = namer->profile;
    struct module_builder *modules = namer->builder->modules;
    if (location->kind == LOCATION_JIT) {
        add_jit_frame(namer, location);
    } else if (location->kind == LOCATION_RUNTIME) {
        add_runtime_frame(namer, location);
    } else if (location->kind == LOCATION_UNPLACED) {
        add_frame(namer, unnamed_frame(profile, module_builder_binary(modules, location->source), 0));
    } else if (location->kind == LOCATION_LABELLED) {
        const struct mapped_file *file = &namer->context->module_map->tasks->files.items[location->source];
        struct frame frame = file->kind == MAPPED_KERNEL_SYMBOL
                                 ? frame_in(profile, module_builder_binary(modules, KERNEL_BINARY))
                                 : (struct frame){.module = NONE};
        frame.name = profile_string(profile, file->path);
        add_frame(namer, frame);
    } else if (location->kind == LOCATION_GUEST || location->kind == LOCATION_UNMAPPED) {
        add_frame(namer, (struct frame){profile_string(profile, names[location->kind]), NONE, .unnamed = true});
    } else {
        vector_push(&namer->builder->frames, profile_marker(profile, names[location->kind]));
    }
}

// `name` is NULL unless the location lies in a binary.
static void name_location(struct namer *namer, uint32_t number, const struct address_frames *name)
{
    struct frame_builder *builder = namer->builder;
    const struct location *location = &builder->locations.items[number];
    uint32_t first = (uint32_t)builder->frames.count;
    if (name)
        add_binary_frames(namer, location, name);
    else
        add_other_frame(namer, location);
    const char *function = name ? name->function.name : NULL;
    builder->by_location[number] = (struct location_frames){.first = first,
                                                            .count = (uint32_t)builder->frames.count - first,
                                                            .is_start_routine = function && is_start_routine(function),
                                                            .is_folded = name && name->folded,
                                                            .function = function,
                                                            .names = name};
}

// A function's locations are neighbours, and mostly have the same frames.
static void name_placed_locations(struct namer *namer, const placed_locations *placed)
{
    struct frame_builder *builder = namer->builder;
    AUTO_FREE struct query_position {
        size_t done;
        uint32_t last_location;
    } *positions = allocate(builder->modules->binaries.count, sizeof *positions);
    for_each (place, placed) {
        uint32_t binary = builder->locations.items[place->location].source;
        struct query_position *here = &positions[binary];
        const struct address_frames *name = &builder->modules->binaries.items[binary].query->names[here->done];
        if (here->done++ && !namer->context->options->addresses && equal_address_frames(name - 1, name))
            builder->by_location[place->location] = builder->by_location[here->last_location];
        else
            name_location(namer, place->location, name);
        here->last_location = place->location;
    }
}

void frame_builder_run(struct frame_builder *builder)
{
    AUTO_FREE placed_locations placed = symbolize(builder);
    const struct builder_context *context = builder->modules->context;
    struct namer namer = {.builder = builder, .context = context, .profile = context->profile};
    builder->by_location = allocate(builder->locations.count, sizeof *builder->by_location);
    name_placed_locations(&namer, &placed);
    for (uint32_t i = 0; i < builder->locations.count; i++) {
        const struct location *location = &builder->locations.items[i];
        if (location->kind == LOCATION_NAMED)
            builder->by_location[i] = (struct location_frames){(uint32_t)location->address, .count = location->source};
        else if (location->kind != LOCATION_BINARY)
            name_location(&namer, i, NULL);
    }
    for_each (binary, &builder->modules->binaries)
        if (context->options->extents && binary->query && binary->is_described)
            add_extents(context->profile, binary->module, binary->query);
    table_free(&namer.texts);
    vector_free(&namer.text);
}

uint32_t frame_builder_called_frame(const struct frame_builder *builder, uint32_t location, uint32_t caller,
                                    bool *is_alone)
{
    struct profile *profile = builder->modules->context->profile;
    const struct address_frames *own = builder->by_location[location].names,
                                *call = caller == NONE ? NULL : builder->by_location[caller].names;
    struct frame frame = profile->frames.items[builder->frames.items[builder->by_location[location].first]];
    bool is_named = call && call->callee && is_one_of(call->callee, own->folded->names, own->folded->count);
    if (is_named)
        frame.name = profile_string(profile, call->callee);
    *is_alone = !is_named || !own->described || !equal_strings(own->described, call->callee);
    if (*is_alone)
        frame.file = frame.line = frame.start_line = 0;
    return table_intern(&profile->frames, &frame);
}

bool frame_builder_is_plumbing(const struct frame_builder *builder, uint32_t number)
{
    const struct profile *profile = builder->modules->context->profile;
    const struct frame *frame = &profile->frames.items[number];
    const struct module *module = frame->module == NONE ? NULL : &profile->modules.items[frame->module];
    if (!module || table_find(&builder->interpreters, &module->key.path) == NONE)
        return table_find(&builder->trampolines, &number) != NONE;
    // A program that has the interpreter linked into it keeps its own functions.
    const char *name = profile_text(profile, frame->name), *file = profile_text(profile, module->name);
    return starts_with(file, "python") || starts_with(file, "libpython") || starts_with(name, "Py") ||
           starts_with(name, "_Py");
}

void frame_builder_free(struct frame_builder *builder)
{
    for (unsigned job = 0; builder->arenas && job < builder->modules->context->options->jobs; job++)
        arena_free(&builder->arenas[job]);
    for_each (query, &builder->queries)
        vector_free(&query->addresses);
    vector_free(&builder->queries);
    vector_free(&builder->frames);
    table_free(&builder->locations);
    table_free(&builder->interpreters);
    table_free(&builder->trampolines);
    free(builder->arenas);
    free(builder->by_location);
}
