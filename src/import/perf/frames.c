#include "import/perf/session.h"

#include "base/sort.h"
#include "import/naming.h"
#include "symbols/demangle.h"
#include "unwind/entry.h"

struct placed_site {
    uint64_t address;
    uint32_t site;
};

typedef VECTOR(struct placed_site) placed_sites;

// Gives the sites that lie in binaries, by address.
static placed_sites ask_names(struct session *session)
{
    const struct catalog *catalog = &session->catalog;
    placed_sites placed = {0};
    vector_reserve(&placed, session->sites.count);
    for (uint32_t i = 0; i < session->sites.count; i++)
        if (session->sites.items[i].kind == SITE_BINARY)
            vector_push(&placed, (struct placed_site){session->sites.items[i].address, i});
    vector_sort_by_number(&placed);
    session->binary_queries = allocate_nones(catalog->binaries.count);
    for_each (place, &placed) {
        uint32_t binary = session->sites.items[place->site].source, *query = &session->binary_queries[binary];
        if (*query == NONE) {
            *query = (uint32_t)session->queries.count;
            vector_push(&session->queries, (struct name_query){.binary = catalog->binaries.items[binary]});
        }
        vector_push(&session->queries.items[*query].addresses, place->address);
    }
    const struct load_options *options = session->options;
    struct name_options wanted = {options->inlined && !session->names_only_functions,
                                  options->lines && !session->names_only_functions, options->jobs, &options->progress};
    name_code(session->queries.items, session->queries.count, &session->catalog.kernel, wanted, session->arenas);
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

static void add_binary_frames(struct namer *namer, const struct site *site, const struct code_name *name)
{
    struct session *session = namer->session;
    uint32_t module = module_of_binary(session, site->source);
    for (uint32_t i = 0; i <= name->inlined_count; i++) {
        const struct source_frame *source = i ? &name->inlined[i - 1] : &name->function;
        bool named = source->name && *source->name;
        struct frame frame =
            named ? frame_in(session->profile, module) : unnamed_frame(namer, module, i ? 0 : name->function_start);
        frame.name = named ? intern_lasting(namer, source->name) : frame.name;
        frame.file = source->file ? intern_lasting(namer, source->file) : 0;
        frame.line = source->line;
        frame.inlined = i > 0;
        frame.address = session->options->addresses ? site->address : 0;
        add_frame(namer, frame);
    }
}

static void add_jit_frame(struct namer *namer, const struct site *site)
{
    struct session *session = namer->session;
    uint32_t module = module_of_jit(session, site->source);
    if (site->address == NONE) {
        add_frame(namer, unnamed_frame(namer, module, 0));
        return;
    }
    text_cut(&namer->text, 0);
    demangle_jit_name(session->catalog.jits.items[site->source].code->table.functions.items[site->address].name,
                      &namer->text);
    struct frame frame = frame_in(session->profile, module);
    frame.name = profile_string(session->profile, text_string(&namer->text));
    add_frame(namer, frame);
}

static void add_labelled_frame(struct namer *namer, const struct site *site)
{
    struct session *session = namer->session;
    struct frame frame = {.module = NONE, .kind = FRAME_USER, .unnamed = site->kind != SITE_LABELLED};
    const char *name = site->kind == SITE_GUEST ? "[guest]" : "[unknown]";
    if (site->kind == SITE_LABELLED) {
        const struct mapped_file *file = &session->recording.tasks.files.items[site->source];
        name = file->path;
        if (file->kind == MAPPED_KERNEL_SYMBOL)
            frame = frame_in(session->profile, module_of_binary(session, KERNEL_BINARY));
    }
    frame.name = profile_string(session->profile, name);
    add_frame(namer, frame);
}

static const char *marker_name(enum site_kind kind)
{
    return kind == SITE_NO_STACK      ? "[no stack]"
           : kind == SITE_NOT_SAMPLED ? NOT_SAMPLED_NAME
           : kind == SITE_GAP         ? "[gap]"
           : kind == SITE_UNTRACED    ? "[untraced]"
                                      : NULL;
}

static void add_other_frame(struct namer *namer, const struct site *site)
{
    struct session *session = namer->session;
    if (site->kind == SITE_UNPLACED)
        add_frame(namer, unnamed_frame(namer, module_of_binary(session, site->source), 0));
    else if (marker_name(site->kind))
        vector_push(&session->frames, profile_marker(session->profile, marker_name(site->kind)));
    else if (site->kind == SITE_JIT)
        add_jit_frame(namer, site);
    else
        add_labelled_frame(namer, site);
}

// `name` is NULL unless the site lies in a binary.
static void name_site(struct namer *namer, uint32_t number, const struct code_name *name)
{
    struct session *session = namer->session;
    uint32_t first = (uint32_t)session->frames.count;
    if (name)
        add_binary_frames(namer, &session->sites.items[number], name);
    else
        add_other_frame(namer, &session->sites.items[number]);
    const char *function = name ? name->function.name : NULL;
    session->site_frames[number] = (struct site_frames){
        .first = first,
        .count = (uint32_t)session->frames.count - first,
        .is_start_routine = function && is_start_routine(function),
        .function = function,
    };
}

// A function's sites are neighbours, and mostly have the same frames.
static void name_placed_sites(struct namer *namer, const placed_sites *placed)
{
    struct session *session = namer->session;
    struct place_in_query {
        size_t done;
        uint32_t last_site;
    } *reached = allocate(session->queries.count, sizeof *reached);
    for_each (place, placed) {
        uint32_t query = session->binary_queries[session->sites.items[place->site].source];
        struct place_in_query *here = &reached[query];
        const struct code_name *name = &session->queries.items[query].names[here->done];
        if (here->done++ && !session->options->addresses && equal_code_names(name - 1, name))
            session->site_frames[place->site] = session->site_frames[here->last_site];
        else
            name_site(namer, place->site, name);
        here->last_site = place->site;
    }
    free(reached);
}

void name_sites(struct session *session)
{
    placed_sites placed = ask_names(session);
    struct namer namer = {.session = session};
    session->site_frames = allocate(session->sites.count, sizeof *session->site_frames);
    name_placed_sites(&namer, &placed);
    for (uint32_t i = 0; i < session->sites.count; i++)
        if (session->sites.items[i].kind != SITE_BINARY)
            name_site(&namer, i, NULL);
    vector_free(&placed);
    table_free(&namer.texts);
    vector_free(&namer.text);
}
