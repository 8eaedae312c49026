#include "import/perf/session.h"

#include "import/naming.h"
#include "symbols/demangle.h"
#include "unwind/entry.h"

static void ask_names(struct session *session)
{
    const struct catalog *catalog = &session->catalog;
    session->binary_queries = allocate_nones(catalog->binaries.count);
    for_each (site, &session->sites) {
        if (site->kind != SITE_BINARY)
            continue;
        uint32_t *query = &session->binary_queries[site->source];
        if (*query == NONE) {
            *query = (uint32_t)session->queries.count;
            vector_push(&session->queries, (struct name_query){.binary = catalog->binaries.items[site->source]});
        }
        vector_push(&session->queries.items[*query].addresses, site->address);
    }
    for_each (query, &session->queries)
        vector_sort(&query->addresses, compare_first_number);
    const struct load_options *options = session->options;
    struct name_options wanted = {options->inlined && !session->names_only_functions,
                                  options->lines && !session->names_only_functions, options->jobs, &options->progress};
    name_code(session->queries.items, session->queries.count, &session->catalog.kernel, wanted, session->arenas);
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

static const char *add_binary_frames(struct namer *namer, const struct site *site)
{
    struct session *session = namer->session;
    const struct name_query *query = &session->queries.items[session->binary_queries[site->source]];
    const struct code_name *name =
        &query->names[count_below(query->addresses.items, query->addresses.count, sizeof(uint64_t), site->address)];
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
    return name->function.name;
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
    return kind == SITE_NO_STACK   ? "[no stack]"
           : kind == SITE_GAP      ? "[gap]"
           : kind == SITE_UNTRACED ? "[untraced]"
                                   : NULL;
}

void name_sites(struct session *session)
{
    ask_names(session);
    struct namer namer = {.session = session};
    session->site_frames = allocate(session->sites.count, sizeof *session->site_frames);
    for (size_t i = 0; i < session->sites.count; i++) {
        const struct site *site = &session->sites.items[i];
        struct site_frames *frames = &session->site_frames[i];
        frames->first = (uint32_t)session->frames.count;
        if (site->kind == SITE_BINARY)
            frames->function = add_binary_frames(&namer, site);
        else if (site->kind == SITE_UNPLACED)
            add_frame(&namer, unnamed_frame(&namer, module_of_binary(session, site->source), 0));
        else if (marker_name(site->kind))
            vector_push(&session->frames, profile_marker(session->profile, marker_name(site->kind)));
        else if (site->kind == SITE_JIT)
            add_jit_frame(&namer, site);
        else
            add_labelled_frame(&namer, site);
        frames->count = (uint32_t)session->frames.count - frames->first;
        frames->is_start_routine = frames->function && is_start_routine(frames->function);
    }
    table_free(&namer.texts);
    vector_free(&namer.text);
}
