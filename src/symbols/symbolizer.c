#include "symbols/symbolizer.h"

#include "base/sort.h"
#include "object/dwarf/ranges.h"
#include "symbols/dwarf_symbolizer.h"
#include "symbols/symtab_symbolizer.h"

struct binary_work {
    uint64_t *file_addresses; // the query's addresses in the file's own terms, or NULL if there is no file to use
    struct dwarf *dwarf;
    VECTOR(struct unit_query) units;
};

// Decompresses `section` if it is set, and otherwise matches the symbols of a query.
struct symbol_task {
    uint64_t order; // the complement of its cost
    size_t query;
    struct elf *elf;
    struct elf_section *section;
};

struct answer_slice {
    struct address_frames *answers;
    size_t count;
};

struct symbolization {
    size_t query_count;
    struct symbol_query *queries;
    struct binary_work *work;
    struct kernel *kernel;
    struct symbol_query_options options;
    struct arena *arenas;
    struct dwarf_symbolizer *dwarf_symbolizers;
    VECTOR(struct symbol_task) tasks;
    VECTOR(struct answer_slice) slices;
    VECTOR(struct unit_query) units;
};

static bool equal_frames(const struct source_frame *a, const struct source_frame *b)
{
    return a->name == b->name && a->file == b->file && a->line == b->line;
}

bool equal_address_frames(const struct address_frames *a, const struct address_frames *b)
{
    bool equal = equal_frames(&a->function, &b->function) && a->function_start == b->function_start &&
                 a->inlined_count == b->inlined_count && a->callee == b->callee;
    for (uint32_t i = 0; equal && i < a->inlined_count; i++)
        equal = equal_frames(&a->inlined[i], &b->inlined[i]);
    return equal;
}

bool symbolizer_inflate_early(struct binary *binary)
{
    enum { LARGEST = 8 << 20 }; // A larger one would outlast the other work, and its sibling sections would wait.
    // A download that times out ends all others, and unwinding may still need some.
    if (binary->identity.kind != BINARY_USER || debuginfod_is_wanted() || binary->is_claimed ||
        atomic_exchange(&binary->is_claimed, true))
        return false;
    struct elf_section *section = elf_section(binary_debug(binary), ".debug_info");
    return section && section->flags & SHF_COMPRESSED && section->size <= LARGEST &&
           elf_section_data(binary->debug, section).size;
}

static void open_files(void *context, size_t index, unsigned worker)
{
    struct symbolization *run = context;
    struct symbol_query *query = &run->queries[index];
    struct binary_work *work = &run->work[index];
    query->names = arena_allocate(&run->arenas[worker], query->addresses.count * sizeof *query->names);
    uint64_t slide = 0;
    bool is_kernel = query->binary->identity.kind == BINARY_KERNEL;
    if (is_kernel ? !kernel_image_slide(run->kernel, &slide) : !binary_code(query->binary))
        return;
    query->has_debug_info = elf_section(binary_debug(query->binary), ".debug_info") != NULL;
    work->file_addresses = allocate(query->addresses.count, sizeof *work->file_addresses);
    for (size_t i = 0; i < query->addresses.count; i++)
        work->file_addresses[i] = query->addresses.items[i] - slide;
}

static void plan_decompression(struct symbolization *run, struct elf *elf)
{
    static const char *const names[] = {".debug_line", ".debug_info",   ".debug_abbrev",
                                        ".debug_str",  ".debug_ranges", ".debug_rnglists"};
    for (size_t i = run->options.lines ? 0 : 1; i < COUNT_OF(names); i++) {
        struct elf_section *section = elf_section(elf, names[i]);
        if (section && section->flags & SHF_COMPRESSED)
            vector_push(&run->tasks, (struct symbol_task){.order = ~section->size, .elf = elf, .section = section});
    }
}

// The longest tasks start first, so that no core is left alone with one at the end.
static void plan_tasks(struct symbolization *run)
{
    for (size_t i = 0; i < run->query_count; i++) {
        const struct binary *binary = run->queries[i].binary;
        const struct elf_section *symbols = run->work[i].file_addresses ? elf_section(binary->code, ".symtab") : NULL;
        uint64_t cost = binary->identity.kind == BINARY_KERNEL ? UINT64_MAX : symbols ? symbols->size / 4 : 0;
        vector_push(&run->tasks, (struct symbol_task){.order = ~cost, .query = i});
        if (run->queries[i].has_debug_info && (run->options.inlined || run->options.lines)) {
            plan_decompression(run, binary->debug);
            plan_decompression(run, binary->supplement);
        }
    }
    vector_sort_by_number(&run->tasks);
}

static void run_task(void *context, size_t index, unsigned worker)
{
    struct symbolization *run = context;
    const struct symbol_task *task = &run->tasks.items[index];
    if (!progress_report(run->options.progress, "reading symbols", index, run->tasks.count))
        return;
    if (task->section)
        elf_section_data(task->elf, task->section);
    else
        symtab_symbolize(&run->queries[task->query], run->kernel, run->work[task->query].file_addresses,
                         &run->arenas[worker]);
}

static void find_units(struct symbolization *run, size_t index)
{
    struct symbol_query *query = &run->queries[index];
    struct binary_work *work = &run->work[index];
    bool is_rust = query->language && equal_strings(query->language, "Rust");
    if (!query->has_debug_info ||
        !(run->options.inlined || run->options.lines || is_rust || query->has_folded_functions))
        return;
    struct binary *binary = query->binary;
    work->dwarf = dwarf_open(binary->debug, dwarf_sections_of(binary->debug, ""));
    if (binary->supplement)
        work->dwarf->supplement = dwarf_open(binary->supplement, dwarf_sections_of(binary->supplement, ""));

    size_t count = query->addresses.count;
    AUTO_FREE uint32_t *units = allocate(count, sizeof *units),
                       *successors = allocate(work->dwarf->units.count, sizeof *successors);
    dwarf_find_units(work->dwarf, work->file_addresses, count, units);
    for (size_t i = 0; i < count; i++) {
        if (units[i] == NONE)
            continue;
        if (!successors[units[i]]) {
            struct dwarf_unit *unit = &work->dwarf->units.items[units[i]];
            vector_push(&work->units, (struct unit_query){~cursor_left(&unit->entries), binary, unit,
                                                          .wants_callees = query->has_folded_functions});
            successors[units[i]] = (uint32_t)work->units.count;
        }
        struct unit_query *unit = &work->units.items[successors[units[i]] - 1];
        vector_push(&unit->addresses, work->file_addresses[i]);
        vector_push(&unit->names, &query->names[i]);
    }
}

static void plan_demangling(struct symbolization *run)
{
    enum { SLICE_SIZE = 256 };
    for (struct symbol_query *query = run->queries; query < run->queries + run->query_count; query++)
        for (size_t start = 0; start < query->addresses.count; start += SLICE_SIZE)
            vector_push(&run->slices,
                        (struct answer_slice){query->names + start, MIN(query->addresses.count - start, SLICE_SIZE)});
}

// Opening a binary's debug info cannot be split, so meanwhile the other threads demangle.
static void find_units_or_demangle(void *context, size_t index, unsigned worker)
{
    struct symbolization *run = context;
    if (index < run->query_count) {
        find_units(run, index);
    } else {
        struct answer_slice slice = run->slices.items[index - run->query_count];
        symtab_demangle(slice.answers, slice.count, &run->arenas[worker]);
    }
}

static void read_unit(void *context, size_t index, unsigned worker)
{
    struct symbolization *run = context;
    struct unit_query *unit = &run->units.items[index];
    run->dwarf_symbolizers[worker].arena = &run->arenas[worker];
    if (progress_report(run->options.progress, "reading debug info", index, run->units.count))
        dwarf_symbolize(&run->dwarf_symbolizers[worker], unit, &run->options);
    vector_free(&unit->addresses);
    vector_free(&unit->names);
}

void symbolize_queries(struct symbol_query *queries, size_t count, struct kernel *kernel,
                       struct symbol_query_options options, struct arena *arenas)
{
    struct symbolization run = {
        .query_count = count,
        .queries = queries,
        .work = allocate(count, sizeof *run.work),
        .kernel = kernel,
        .options = options,
        .arenas = arenas,
        .dwarf_symbolizers = allocate(options.jobs, sizeof *run.dwarf_symbolizers),
    };
    parallel_for(options.jobs, count, open_files, &run);
    plan_tasks(&run);
    parallel_for(options.jobs, run.tasks.count, run_task, &run);
    plan_demangling(&run);
    parallel_for(options.jobs, count + run.slices.count, find_units_or_demangle, &run);
    for (size_t i = 0; i < count; i++)
        for_each (unit, &run.work[i].units)
            vector_push(&run.units, *unit);
    vector_sort_by_number(&run.units); // the largest first
    parallel_for(options.jobs, run.units.count, read_unit, &run);

    for (size_t i = 0; i < count; i++) {
        dwarf_close(run.work[i].dwarf ? run.work[i].dwarf->supplement : NULL);
        dwarf_close(run.work[i].dwarf);
        free(run.work[i].file_addresses);
        vector_free(&run.work[i].units);
    }
    for (size_t i = 0; i < options.jobs; i++)
        dwarf_symbolizer_free(&run.dwarf_symbolizers[i]);
    free(run.work);
    free(run.dwarf_symbolizers);
    vector_free(&run.tasks);
    vector_free(&run.slices);
    vector_free(&run.units);
}
