#include "formats/perf/load/session.h"

#include "base/sort.h"
#include "builder/naming.h"
#include "symbols/demangle.h"
#include "unwind/entry.h"

struct placed_location {
    uint64_t address;
    uint32_t location;
};

typedef VECTOR(struct placed_location) placed_locations;

// Gives the sites that lie in binaries, by address.
static placed_locations ask_names(struct session *session)
{
    const struct module_map *module_map = &session->module_map;
    placed_locations placed = {0};
    vector_reserve(&placed, session->locations.count);
    for (uint32_t i = 0; i < session->locations.count; i++)
        if (session->locations.items[i].kind == LOCATION_BINARY)
            vector_push(&placed, (struct placed_location){session->locations.items[i].address, i});
    vector_sort_by_number(&placed);
    session->binary_queries = allocate_nones(module_map->binaries.count);
    for_each (place, &placed) {
        uint32_t binary = session->locations.items[place->location].source, *query = &session->binary_queries[binary];
        if (*query == NONE) {
            *query = (uint32_t)session->queries.count;
            vector_push(&session->queries, (struct name_query){.binary = module_map->binaries.items[binary]});
        }
        vector_push(&session->queries.items[*query].addresses, place->address);
    }
    const struct load_options *options = session->options;
    struct name_options wanted = {options->inlined && !session->names_only_functions,
                                  options->lines && !session->names_only_functions, options->jobs, &options->progress};
    name_code(session->queries.items, session->queries.count, &session->module_map.kernel, wanted, session->arenas);
    return placed;
}

// Names that come from a symbol or a DWARF string share their pointer, which saves hashing their text again.
struct known_text {
    const char *text;
    uint32_t string;
};

struct namer {
    struct session *session;
    TABLE(struct known_text) texts;
    text_buffer text;
};

static uint32_t intern_lasting(struct namer *namer, const char *text)
{
    struct known_text *known = table_entry(&namer->texts, &text);
    if (!known->string)
        known->string = profile_string(namer->session->profile, text);
    return known->string;
}

static void add_frame(struct namer *namer, struct frame frame)
{
    vector_push(&namer->session->frames, table_intern(&namer->session->profile->frames, &frame));
}

static struct frame frame_in(const struct profile *profile, uint32_t module)
{
    return (struct frame){.module = module, .kind = (uint8_t)profile->modules.items[module].kind};
}

static struct frame unnamed_frame(struct namer *namer, uint32_t module, uint64_t function_start)
{
    struct profile *profile = namer->session->profile;
    text_cut(&namer->text, 0);
    add_unnamed_label(&namer->text, profile_text(profile, profile->modules.items[module].name), function_start);
    struct frame frame = frame_in(profile, module);
    frame.name = profile_string(profile, namer->text.items);
    frame.unnamed = true;
    return frame;
}

static void add_binary_frames(struct namer *namer, const struct location *location, const struct code_name *name)
{
    struct session *session = namer->session;
    uint32_t module = module_of_binary(session, location->source);
    for (uint32_t i = 0; i <= name->inlined_count; i++) {
        const struct source_frame *source = i ? &name->inlined[i - 1] : &name->function;
        bool named = source->name && *source->name;
        struct frame frame =
            named ? frame_in(session->profile, module) : unnamed_frame(namer, module, i ? 0 : name->function_start);
        frame.name = named ? intern_lasting(namer, source->name) : frame.name;
        frame.file = source->file ? intern_lasting(namer, source->file) : 0;
        frame.line = source->line;
        frame.inlined = i > 0;
        frame.address = session->options->addresses ? location->address : 0;
        add_frame(namer, frame);
    }
}

static void add_jit_frame(struct namer *namer, const struct location *location)
{
    struct session *session = namer->session;
    uint32_t module = module_of_jit(session, location->source);
    if (location->address == NONE) {
        add_frame(namer, unnamed_frame(namer, module, 0));
        return;
    }
    text_cut(&namer->text, 0);
    demangle_jit_name(
        session->module_map.jits.items[location->source].code->table.functions.items[location->address].name,
        &namer->text);
    struct frame frame = frame_in(session->profile, module);
    frame.name = profile_string(session->profile, text_string(&namer->text));
    add_frame(namer, frame);
}

static void add_labelled_frame(struct namer *namer, const struct location *location)
{
    struct session *session = namer->session;
    struct frame frame = {.module = NONE, .kind = FRAME_USER, .unnamed = location->kind != LOCATION_LABELLED};
    const char *name = location->kind == LOCATION_GUEST ? "[guest]" : "[unknown]";
    if (location->kind == LOCATION_LABELLED) {
        const struct mapped_file *file = &session->recording.tasks.files.items[location->source];
        name = file->path;
        if (file->kind == MAPPED_KERNEL_SYMBOL)
            frame = frame_in(session->profile, module_of_binary(session, KERNEL_BINARY));
    }
    frame.name = profile_string(session->profile, name);
    add_frame(namer, frame);
}

static const char *marker_name(enum location_kind kind)
{
    return kind == LOCATION_NO_STACK      ? "[no stack]"
           : kind == LOCATION_NOT_SAMPLED ? NOT_SAMPLED_NAME
           : kind == LOCATION_GAP         ? "[gap]"
           : kind == LOCATION_UNTRACED    ? "[untraced]"
                                          : NULL;
}

static void add_other_frame(struct namer *namer, const struct location *location)
{
    struct session *session = namer->session;
    if (location->kind == LOCATION_UNPLACED)
        add_frame(namer, unnamed_frame(namer, module_of_binary(session, location->source), 0));
    else if (marker_name(location->kind))
        vector_push(&session->frames, profile_marker(session->profile, marker_name(location->kind)));
    else if (location->kind == LOCATION_JIT)
        add_jit_frame(namer, location);
    else
        add_labelled_frame(namer, location);
}

// `name` is NULL unless the site lies in a binary.
static void name_location(struct namer *namer, uint32_t number, const struct code_name *name)
{
    struct session *session = namer->session;
    uint32_t first = (uint32_t)session->frames.count;
    if (name)
        add_binary_frames(namer, &session->locations.items[number], name);
    else
        add_other_frame(namer, &session->locations.items[number]);
    const char *function = name ? name->function.name : NULL;
    session->location_frames[number] = (struct location_frames){
        .first = first,
        .count = (uint32_t)session->frames.count - first,
        .is_start_routine = function && is_start_routine(function),
        .function = function,
    };
}

// A function's sites are neighbours, and mostly have the same frames.
static void name_placed_locations(struct namer *namer, const placed_locations *placed)
{
    struct session *session = namer->session;
    struct place_in_query {
        size_t done;
        uint32_t last_location;
    } *reached = allocate(session->queries.count, sizeof *reached);
    for_each (place, placed) {
        uint32_t query = session->binary_queries[session->locations.items[place->location].source];
        struct place_in_query *here = &reached[query];
        const struct code_name *name = &session->queries.items[query].names[here->done];
        if (here->done++ && !session->options->addresses && equal_code_names(name - 1, name))
            session->location_frames[place->location] = session->location_frames[here->last_location];
        else
            name_location(namer, place->location, name);
        here->last_location = place->location;
    }
    free(reached);
}

void name_locations(struct session *session)
{
    placed_locations placed = ask_names(session);
    struct namer namer = {.session = session};
    session->location_frames = allocate(session->locations.count, sizeof *session->location_frames);
    name_placed_locations(&namer, &placed);
    for (uint32_t i = 0; i < session->locations.count; i++)
        if (session->locations.items[i].kind != LOCATION_BINARY)
            name_location(&namer, i, NULL);
    vector_free(&placed);
    table_free(&namer.texts);
    vector_free(&namer.text);
}
