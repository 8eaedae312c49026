// Names for the places that another tool left as addresses, as samply does, from the binaries that are at hand.
#include "formats/exchange/draft.h"

#include "base/sort.h"
#include "builder/naming.h"
#include "object/breakpad_id.h"
#include "symbols/symbolizer.h"

#define PAGE_MASK UINT64_C(4095)

struct source {
    uint32_t module;
    uint32_t query; // NONE if there is no binary to look for
};

struct namer {
    struct draft *draft;
    struct search search;
    TABLE(struct source) sources;
    VECTOR(struct name_query) queries;
};

// Without a build id, only a file at the library's own path can be checked. Then the search is told what to find there.
static bool identify_by_breakpad_id(struct binary *binary, const char *wanted)
{
    struct binary_identity *identity = &binary->identity;
    const char *root = binary->search->options->symfs;
    struct file file;
    if (!(root && search_log_open(&binary->log, &file, root, identity->path)) &&
        !search_log_open(&binary->log, &file, root = NULL, identity->path))
        return false;
    char *place = place_name(root, identity->path);
    struct elf *elf = elf_open(file, place);
    const struct elf_segment *segment = elf ? elf_segment(elf, PT_LOAD) : NULL;
    bool matches =
        segment && strcasecmp(wanted, elf->build_id.size ? breakpad_id_of(&elf->build_id).text
                                                         : breakpad_id_of_code(elf_named_data(elf, ".text")).text) == 0;
    if (matches) {
        identity->build_id = elf->build_id;
        identity->first_offset = segment->offset & ~PAGE_MASK;
        identity->end_offset = (segment->offset + segment->file_size + PAGE_MASK) & ~PAGE_MASK;
    } else {
        search_log_note(&binary->log, SEARCH_LOG_REFUSAL, place,
                        "it is not the file that was recorded: its Breakpad id differs");
    }
    elf_close(elf);
    free(place);
    return matches;
}

static struct source *source_of(struct namer *namer, const struct draft_library *library)
{
    size_t known = namer->sources.count;
    struct source *source = table_entry(&namer->sources, &library->module);
    if (namer->sources.count == known)
        return source;
    const struct profile *profile = namer->draft->profile;
    const struct module *module = &profile->modules.items[library->module];
    source->query = module->kind == FRAME_USER ? (uint32_t)namer->queries.count : NONE;
    if (source->query == NONE)
        return source;
    const char *path = profile_text(profile, module->key.path);
    struct binary *binary = allocate(1, sizeof *binary);
    binary->search = &namer->search;
    binary->identity = (struct binary_identity){
        .kind = equal_strings(path, "[vdso]") ? BINARY_VDSO : BINARY_USER,
        .path = path,
        .build_id = parse_build_id(profile_text(profile, module->key.build_id)),
        .first_offset = library->first_offset,
        .end_offset = library->end_offset,
    };
    bool can_be_checked = binary->identity.build_id.size || library->end_offset ||
                          identify_by_breakpad_id(binary, profile_text(profile, library->breakpad_id));
    if (!can_be_checked && once_begin(&binary->code_sought)) // so that no file is looked for
        once_end(&binary->code_sought);
    vector_push(&namer->queries, (struct name_query){.binary = binary});
    return source;
}

// Makes the address the ELF file's own.
static bool place_in_file(struct binary *binary, const struct draft_library *library, uint64_t *address)
{
    if (!binary_code(binary))
        return false;
    if (library->has_offsets)
        return binary_address_of(binary, *address, address);
    const struct elf_segment *first = elf_segment(binary->code, PT_LOAD);
    *address += first ? first->address : 0;
    return first;
}

static void settle_addresses(number_vector *addresses)
{
    vector_sort_by_number(addresses);
    size_t kept = 0;
    for_each (address, addresses)
        if (!kept || addresses->items[kept - 1] != *address)
            addresses->items[kept++] = *address;
    addresses->count = kept;
}

// `name` is NULL if the file is missing.
static void add_frames(struct draft *draft, uint32_t module, const struct code_name *name, uint64_t address)
{
    struct profile *profile = draft->profile;
    const struct code_name unknown = {0};
    name = name ? name : &unknown;
    for (uint32_t i = 0; i <= name->inlined_count; i++) {
        const struct source_frame *source = i ? &name->inlined[i - 1] : &name->function;
        text_cut(&draft->name, 0);
        if (source->name && *source->name)
            text_add(&draft->name, source->name);
        else
            add_unnamed_label(&draft->name, profile_text(profile, profile->modules.items[module].name),
                              i ? 0 : name->function_start);
        draft_frame(draft, (struct frame){.name = profile_string(profile, draft->name.items),
                                          .module = module,
                                          .file = profile_string(profile, source->file),
                                          .line = source->line,
                                          .inlined = i > 0,
                                          .address = draft->options->addresses ? address : 0});
    }
}

static void describe_module(struct namer *namer, const struct source *source)
{
    struct profile *profile = namer->draft->profile;
    struct module *module = &profile->modules.items[source->module];
    if (source->query >= namer->queries.count) {
        module->state = module->has_symbols ? MODULE_FOUND : MODULE_MISSING;
        return;
    }
    const struct name_query *query = &namer->queries.items[source->query];
    struct binary *binary = query->binary;
    take_search_log(profile, module, &binary->log, binary->code ? binary->code->path : NULL);
    module->has_symbols = query->has_symbols;
    module->debug_file = profile_string(profile, binary->debug ? binary->debug->path : NULL);
}

static void warn_of_unused_options(const struct draft *draft, bool has_addresses)
{
    const struct search_options *search = &draft->options->search;
    if (search->kallsyms || search->vmlinux || search->maps.count)
        profile_note(draft->profile, NOTE_WARNING,
                     "%s: --kallsyms, --vmlinux and --map do nothing for this format. Name the recording instead",
                     draft->input->name);
    else if (!has_addresses && (search->symfs || search->debug_directories.count))
        profile_note(draft->profile, NOTE_WARNING,
                     "%s: it has its names already, so --symfs and --debug-dir do nothing", draft->input->name);
}

void draft_name_addresses(struct draft *draft)
{
    const struct load_options *options = draft->options;
    struct namer namer = {.draft = draft, .search.options = &options->search};
    size_t count = draft->places.count;
    bool *placed = allocate(count, sizeof *placed);
    for (size_t i = 0; i < count; i++) {
        struct draft_place *place = &draft->places.items[i];
        if (place->library == NONE)
            continue;
        const struct draft_library *library = &draft->libraries.items[place->library];
        const struct source *source = source_of(&namer, library);
        struct name_query *query = source->query == NONE ? NULL : &namer.queries.items[source->query];
        if ((placed[i] = query && place_in_file(query->binary, library, &place->address)))
            vector_push(&query->addresses, place->address);
    }
    for_each (query, &namer.queries)
        settle_addresses(&query->addresses);
    struct arena *arenas = allocate(options->jobs, sizeof *arenas);
    name_code(namer.queries.items, namer.queries.count, NULL,
              (struct name_options){options->inlined, options->lines, options->jobs, &options->progress}, arenas);
    for (size_t i = 0; i < count; i++) {
        struct draft_place place = draft->places.items[i];
        if (place.library == NONE)
            continue;
        const struct source *source = source_of(&namer, &draft->libraries.items[place.library]);
        const struct name_query *query = placed[i] ? &namer.queries.items[source->query] : NULL;
        size_t index =
            query ? count_below(query->addresses.items, query->addresses.count, sizeof(uint64_t), place.address) : 0;
        draft_place(draft);
        add_frames(draft, source->module, query ? &query->names[index] : NULL, query ? place.address : 0);
        draft->places.items[i] = draft->places.items[--draft->places.count];
    }
    warn_of_unused_options(draft, namer.sources.count);
    for_each (source, &namer.sources)
        describe_module(&namer, source);
    for_each (query, &namer.queries) {
        binary_free(query->binary);
        free(query->binary);
        vector_free(&query->addresses);
    }
    for (unsigned i = 0; i < options->jobs; i++)
        arena_free(&arenas[i]);
    free(arenas);
    free(placed);
    table_free(&namer.sources);
    vector_free(&namer.queries);
    debuginfod_free(&namer.search.debuginfod);
}
