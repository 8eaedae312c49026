#include "symbols/symbolizer.h"

#include "object/dwarf/ranges.h"
#include "symbols/debug_names.h"
#include "symbols/symbol_names.h"

struct binary_work {
    bool use_file;
    uint64_t slide; // the query's addresses minus the file's
    struct dwarf *dwarf, *supplement;
    VECTOR(struct unit_query) units;
};

// Decompressing a section, or else matching a query's symbols.
struct chore {
    uint64_t cost;
    size_t query;
    struct elf *elf;
    struct elf_section *section;
};

struct naming {
    struct name_query *queries;
    struct binary_work *work;
    struct kernel *kernel;
    struct name_options options;
    struct arena *arenas;
    struct debug_namer *namers;
    VECTOR(struct chore) chores;
    VECTOR(struct unit_query) units;
};

static bool equal_frames(const struct source_frame *a, const struct source_frame *b)
{
    return a->name == b->name && a->file == b->file && a->line == b->line;
}

bool equal_code_names(const struct code_name *a, const struct code_name *b)
{
    bool equal = equal_frames(&a->function, &b->function) && a->function_start == b->function_start &&
                 a->inlined_count == b->inlined_count;
    for (uint32_t i = 0; equal && i < a->inlined_count; i++)
        equal = equal_frames(&a->inlined[i], &b->inlined[i]);
    return equal;
}

static void open_files(void *context, size_t index, unsigned worker)
{
    struct naming *naming = context;
    struct name_query *query = &naming->queries[index];
    struct binary_work *work = &naming->work[index];
    query->names = arena_allocate(&naming->arenas[worker], query->addresses.count * sizeof *query->names);
    bool is_kernel = query->binary->identity.kind == BINARY_KERNEL;
    work->use_file = is_kernel ? kernel_image_slide(naming->kernel, &work->slide) : binary_code(query->binary) != NULL;
    query->has_debug_info = work->use_file && elf_section(binary_debug(query->binary), ".debug_info");
}

static void plan_decompression(struct naming *naming, struct elf *elf)
{
    static const char *const names[] = {".debug_line", ".debug_info",   ".debug_abbrev",
                                        ".debug_str",  ".debug_ranges", ".debug_rnglists"};
    for (size_t i = naming->options.lines ? 0 : 1; i < COUNT_OF(names); i++) {
        struct elf_section *section = elf_section(elf, names[i]);
        if (section && section->flags & SHF_COMPRESSED)
            vector_push(&naming->chores, (struct chore){.cost = section->size, .elf = elf, .section = section});
    }
}

static int compare_chores(const void *a, const void *b)
{
    const struct chore *first = a, *second = b;
    return COMPARE(second->cost, first->cost);
}

static void plan_chores(struct naming *naming, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct binary *binary = naming->queries[i].binary;
        const struct elf_section *symbols = naming->work[i].use_file ? elf_section(binary->code, ".symtab") : NULL;
        uint64_t cost = binary->identity.kind == BINARY_KERNEL ? UINT64_MAX : symbols ? symbols->size / 4 : 0;
        vector_push(&naming->chores, (struct chore){.cost = cost, .query = i});
        if (naming->queries[i].has_debug_info && (naming->options.inlined || naming->options.lines)) {
            plan_decompression(naming, binary->debug);
            plan_decompression(naming, binary->supplement);
        }
    }
    vector_sort(&naming->chores, compare_chores);
}

static void do_chore(void *context, size_t index, unsigned worker)
{
    struct naming *naming = context;
    const struct chore *chore = &naming->chores.items[index];
    const struct binary_work *work = &naming->work[chore->query];
    if (chore->section)
        elf_section_data(chore->elf, chore->section);
    else
        name_from_symbols(&naming->queries[chore->query], naming->kernel, work->use_file, work->slide,
                          &naming->arenas[worker]);
    report_progress(naming->options.progress, "reading symbols", index, naming->chores.count);
}

static void find_units(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct naming *naming = context;
    struct name_query *query = &naming->queries[index];
    struct binary_work *work = &naming->work[index];
    bool is_rust = query->language && equal_strings(query->language, "Rust");
    if (!query->has_debug_info || !(naming->options.inlined || naming->options.lines || is_rust))
        return;
    struct binary *binary = query->binary;
    work->dwarf = dwarf_open(binary->debug, dwarf_sections_of(binary->debug, ""));
    if (binary->supplement)
        work->dwarf->supplement = work->supplement =
            dwarf_open(binary->supplement, dwarf_sections_of(binary->supplement, ""));

    size_t count = query->addresses.count;
    uint64_t *addresses = allocate(count, sizeof *addresses);
    for (size_t i = 0; i < count; i++)
        addresses[i] = query->addresses.items[i] - work->slide;
    uint32_t *units = allocate(count, sizeof *units),
             *successors = allocate(work->dwarf->units.count, sizeof *successors);
    dwarf_find_units(work->dwarf, addresses, count, units);
    for (size_t i = 0; i < count; i++) {
        if (units[i] == NONE)
            continue;
        if (!successors[units[i]]) {
            vector_push(&work->units,
                        (struct unit_query){.binary = binary, .unit = &work->dwarf->units.items[units[i]]});
            successors[units[i]] = (uint32_t)work->units.count;
        }
        struct unit_query *unit = &work->units.items[successors[units[i]] - 1];
        vector_push(&unit->addresses, addresses[i]);
        vector_push(&unit->names, &query->names[i]);
    }
    free(addresses);
    free(units);
    free(successors);
}

static int compare_unit_sizes(const void *a, const void *b)
{
    const struct unit_query *first = a, *second = b;
    return COMPARE(cursor_left(&second->unit->entries), cursor_left(&first->unit->entries));
}

static void read_unit(void *context, size_t index, unsigned worker)
{
    struct naming *naming = context;
    struct unit_query *unit = &naming->units.items[index];
    naming->namers[worker].arena = &naming->arenas[worker];
    name_from_debug_info(&naming->namers[worker], unit, &naming->options);
    vector_free(&unit->addresses);
    vector_free(&unit->names);
    report_progress(naming->options.progress, "reading debug info", index, naming->units.count);
}

void name_code(struct name_query *queries, size_t count, struct kernel *kernel, struct name_options options,
               struct arena *arenas)
{
    struct naming naming = {
        .queries = queries,
        .work = allocate(count, sizeof *naming.work),
        .kernel = kernel,
        .options = options,
        .arenas = arenas,
        .namers = allocate(options.jobs, sizeof *naming.namers),
    };
    parallel_for(options.jobs, count, open_files, &naming);
    plan_chores(&naming, count);
    parallel_for(options.jobs, naming.chores.count, do_chore, &naming);
    parallel_for(options.jobs, count, find_units, &naming);
    for (size_t i = 0; i < count; i++)
        for_each (unit, &naming.work[i].units)
            vector_push(&naming.units, *unit);
    vector_sort(&naming.units, compare_unit_sizes);
    parallel_for(options.jobs, naming.units.count, read_unit, &naming);

    for (size_t i = 0; i < count; i++) {
        dwarf_close(naming.work[i].dwarf);
        dwarf_close(naming.work[i].supplement);
        vector_free(&naming.work[i].units);
    }
    for (size_t i = 0; i < options.jobs; i++)
        debug_namer_free(&naming.namers[i]);
    free(naming.work);
    free(naming.namers);
    vector_free(&naming.chores);
    vector_free(&naming.units);
}
