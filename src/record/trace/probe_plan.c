#include "record/trace/probe_plan.h"

#include "base/clock.h"
#include "base/sort.h"
#include "symbols/demangle.h"
#include "symbols/symbolizer.h"

#include <inttypes.h>
#include <unistd.h>

// Each function's probes have descriptors of their own in each process, so that they can be stopped alone. Closing
// one keeps a thread waiting for the kernel.
enum { MOST_FUNCTIONS_IN_FILE = 256 };

static const struct gate {
    const char *name;
    enum probe_role role;
} gates[] = {
    {"_dl_debug_state", SEES_LOAD}, // The loader calls it for debuggers, before any constructor runs.
    {"_Fork", SEES_FORK},           {"vfork", SEES_FORK},  {"posix_spawn", SEES_FORK},
    {"posix_spawnp", SEES_FORK},    {"execve", SEES_EXEC}, {"execveat", SEES_EXEC},
};

// A function that a selector has matched.
struct candidate {
    uint64_t start, end;
    const char *symbol;
    uint32_t selector;
    bool needs_printed_name; // Only the debug info has its generic arguments.
};

struct file_search_state {
    struct probe_plan *plan;
    struct probed_file *file;
    struct function_name name;
    VECTOR(struct candidate) candidates;
    bool is_c_library;
};

bool probe_plan_init(struct probe_plan *plan, const string_vector *lists, const struct logger *logger,
                     struct error *error)
{
    plan->logger = logger;
    plan->search = (struct search_context){.options = &plan->no_options, .same_kernel = true, .while_recording = true};
    for_each (list, lists)
        if (!selectors_add(&plan->selectors, *list, error))
            return false;
    return (plan->decoder = x86_decoder_open("--trace", error)) != NULL;
}

static bool visit_table(struct elf *elf, uint32_t type, symbol_visitor *visit, void *context)
{
    struct elf_symbol_table table = elf_symbols(elf, type);
    for (size_t i = 1; i < table.count; i++) {
        struct elf_symbol symbol = elf_symbol_at(&table, i);
        const char *name = code_symbol_name(elf, &table, symbol);
        // A label may lie anywhere in a function.
        if (name && (symbol.type != STT_NOTYPE || symbol.size))
            visit(context, name, symbol.address, symbol.address + symbol.size, symbol.type == STT_GNU_IFUNC);
    }
    return table.count > 1;
}

void probed_file_visit_symbols(struct probed_file *file, symbol_visitor *visit, void *context)
{
    struct binary *binary = &file->binary;
    if (!file->elf || visit_table(file->elf, SHT_SYMTAB, visit, context) ||
        visit_table(binary_debug(binary), SHT_SYMTAB, visit, context))
        return;
    visit_table(file->elf, SHT_DYNSYM, visit, context);
    visit_table(binary->mini_debug, SHT_SYMTAB, visit, context);
    struct go_function function;
    for (uint64_t i = 0; i < binary->go.count; i++)
        if (go_table_read(&binary->go, i, &function))
            visit(context, function.name, function.start, function.end, false);
}

static void add_once(planned_vector *probes, enum probe_role role, struct probe_site site)
{
    for_each (probe, probes)
        if (probe->site.address == site.address)
            return;
    vector_push(probes, (struct planned_probe){NONE, role, .site = site});
}

static void note_gate(void *context, const char *name, uint64_t start, uint64_t end, bool is_indirect)
{
    (void)end;
    struct probed_file *file = context;
    for (const struct gate *gate = gates; gate < gates + COUNT_OF(gates) && !is_indirect; gate++)
        if (equal_strings(name, gate->name))
            add_once(&file->gates, gate->role, (struct probe_site){start, .is_stepped = true});
}

// A sanitizer's functions of the same names lead to the C library's, so they need no gates.
static void find_gates(struct probed_file *file)
{
    bool is_static = !elf_segment(file->elf, PT_INTERP) && elf_symbols(file->elf, SHT_DYNSYM).count <= 1;
    uint32_t type = is_static ? SHT_SYMTAB : SHT_DYNSYM;
    file->is_loader = !is_static && elf_symbol_address(file->elf, type, gates[0].name);
    if (file->is_loader || elf_symbol_address(file->elf, type, "__libc_start_main"))
        visit_table(file->elf, type, note_gate, file);
}

static void read_file(struct probe_plan *plan, struct probed_file *file, uint32_t tid)
{
    struct file contents;
    file->elf = file_load(&contents, file->descriptor) ? elf_open(contents, file->path) : NULL;
    if (file->elf && (file->elf->machine != EM_X86_64 || !file->elf->is_64)) {
        plan->logger->warning("%s is not x86-64 code, so its functions are not traced", file->path);
        elf_close(file->elf);
        file->elf = NULL;
    }
    if (!file->elf)
        return;
    file->binary.search = &plan->search;
    file->binary.identity = (struct binary_identity){BINARY_USER, file->path, file->elf->build_id, .pid = tid};
    binary_set_code(&file->binary, file->elf);
    find_gates(file);
}

struct probed_file *probe_plan_file(struct probe_plan *plan, uint32_t tid, const struct listed_mapping *mapping)
{
    AUTO_FREE char *link = format_string("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start, mapping->end);
    struct stat status;
    if (stat(link, &status) != 0)
        return NULL;
    for_each (known, &plan->files)
        if (is_same_file(&(*known)->status, &status) &&
            nanoseconds_of((*known)->status.st_mtim) == nanoseconds_of(status.st_mtim))
            return *known;
    int descriptor = open_regular_file(NULL, link);
    if (descriptor < 0)
        return NULL;
    struct probed_file *file = allocate(1, sizeof *file);
    file->path = copy_string(mapping->path);
    file->descriptor = descriptor;
    fstat(descriptor, &file->status);
    vector_push(&plan->files, file);
    read_file(plan, file, tid);
    return file;
}

static bool loads_code(const char *name)
{
    static const char *const names[] = {"dlopen", "dlmopen", "system", "popen", "syscall.forkExec", "syscall.Exec"};
    static const char *const prefixes[] = {"execl", "execv", "fexecve", "posix_spawn"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(name, prefixes[i]))
            return true;
    return is_one_of(name, names, COUNT_OF(names));
}

// Each of these is called by the function that has caught an exception or a panic.
static bool is_catcher(const char *name)
{
    static const char *const names[] = {"__cxa_begin_catch", "std::panicking::try::cleanup",
                                        "std::panicking::catch_unwind::cleanup"};
    return is_one_of(name, names, COUNT_OF(names));
}

static void note_catches(struct file_search_state *search, uint64_t start)
{
    static const char *const jumps[] = {"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"};
    struct probed_file *file = search->file;
    AUTO_FREE probe_site_vector sites = {0};
    if (is_catcher(search->name.whole.items))
        vector_push(&sites, (struct probe_site){start, .is_stepped = true});
    else if (is_one_of(search->name.whole.items, jumps, COUNT_OF(jumps)))
        probe_sites_in_longjmp(search->plan->decoder, &file->binary, start, &sites);
    for_each (site, &sites)
        if (site->address)
            add_once(&file->catches, SEES_CATCH, *site);
}

static bool lacks_only_arguments(const struct selector *selector, const char *symbol, const char *demangled)
{
    return is_legacy_rust_symbol(symbol) && strchr(selector->name, '<') &&
           !strncmp(selector->name, demangled, strcspn(demangled + 1, "<") + 1);
}

static void match_symbol(void *context, const char *symbol, uint64_t start, uint64_t end, bool is_indirect)
{
    struct file_search_state *search = context;
    struct probe_plan *plan = search->plan;
    function_name_set(&search->name, symbol);
    const char *name = search->name.whole.items;
    search->file->may_load_code |= !search->is_c_library && loads_code(name);
    note_catches(search, start);
    for_each (selector, &plan->selectors) {
        if (!selector_has_module(selector, search->file->path))
            continue;
        bool matches = selector_matches(selector, &search->name) || equal_strings(selector->name, symbol);
        if (is_indirect && equal_strings(selector->name, name))
            plan->logger->warning("%s in %s only chooses among variants, so it is not traced. With the library's debug "
                                  "symbols, trace '__%s_*'",
                                  name, base_name(search->file->path), name);
        else if (!is_indirect && (matches || lacks_only_arguments(selector, symbol, name)))
            vector_push(&search->candidates,
                        (struct candidate){start, end, symbol, (uint32_t)(selector - plan->selectors.items), !matches});
    }
}

static bool plan_function(struct probe_plan *plan, struct probed_file *file, const struct candidate *candidate,
                          const char *name)
{
    struct function_sites sites;
    const char *obstacle = function_sites_find(plan->decoder, &file->binary, candidate->start, candidate->end, &sites);
    AUTO_FREE probe_site_vector exits = sites.exits;
    if (obstacle) {
        plan->logger->warning("%s in %s is not traced: %s", name, base_name(file->path), obstacle);
        return false;
    }
    struct traced_function_key key = {intern_string(&plan->strings, name), intern_string(&plan->strings, file->path)};
    uint32_t function = table_intern(&plan->functions, &key);
    size_t movable_exits = sites.entry.is_return || sites.may_tail_call ? 0 : exits.count;
    vector_push(&file->probes, (struct planned_probe){function, sites.entry.is_return ? SEES_BOTH : SEES_ENTRY,
                                                      sites.entry, sites.is_go, sites.may_tail_call,
                                                      sites.loops_to_entry, candidate->start, movable_exits});
    for_each (exit, &exits)
        if (!sites.entry.is_return)
            vector_push(&file->probes, (struct planned_probe){function, SEES_EXIT, *exit, .is_go = sites.is_go});
    return true;
}

// Names the selector that has the most matches.
static void refuse_candidates(const struct file_search_state *search, size_t count)
{
    selector_vector *selectors = &search->plan->selectors;
    AUTO_FREE size_t *matches = allocate(selectors->count, sizeof *matches);
    uint32_t widest = 0;
    for_each (candidate, &search->candidates)
        if (++matches[candidate->selector] > matches[widest])
            widest = candidate->selector;
    error_set_as(&search->plan->refusal, ERROR_INVALID_OPTION,
                 "--trace matches %s functions in %s, and can probe at most %d in one file. Narrow '%s'; `perflame "
                 "report` shows which functions take the time",
                 with_commas(count).text, base_name(search->file->path), MOST_FUNCTIONS_IN_FILE,
                 selectors->items[widest].text);
}

// A function goes by the name that samples in it get, whichever of its aliases was asked for.
static const char *printed_name(const struct symbol_query *query, const struct candidate *candidate)
{
    size_t index = count_below(query->addresses.items, query->addresses.count, sizeof(uint64_t), candidate->start);
    return query->names[index].function.name ? query->names[index].function.name : candidate->symbol;
}

static void plan_candidates(struct file_search_state *search)
{
    struct symbol_query query = {.binary = &search->file->binary};
    vector_sort_by_number(&search->candidates);
    for_each (candidate, &search->candidates)
        if (!query.addresses.count || *vector_last(&query.addresses) != candidate->start)
            vector_push(&query.addresses, candidate->start);
    CLEANUP(arena_free) struct arena arena = {0};
    symbolize_queries(&query, 1, NULL, (struct symbol_query_options){.jobs = 1, .progress = &(struct progress){0}},
                      &arena);
    vector_keep_if(
        candidate, &search->candidates,
        !candidate->needs_printed_name ||
            equal_strings(printed_name(&query, candidate), search->plan->selectors.items[candidate->selector].name));
    size_t count = 0;
    for_each (candidate, &search->candidates)
        count += candidate == search->candidates.items || candidate->start != candidate[-1].start;
    if (count > MOST_FUNCTIONS_IN_FILE) {
        refuse_candidates(search, count);
        search->candidates.count = 0;
    }
    uint64_t last = 0;
    bool is_planned = false;
    for_each (candidate, &search->candidates) {
        if (candidate->start != last)
            is_planned = plan_function(search->plan, search->file, candidate, printed_name(&query, candidate));
        last = candidate->start;
        search->plan->selectors.items[candidate->selector].has_matched |= is_planned;
    }
    vector_free(&query.addresses);
}

void probe_plan_find_functions(struct probe_plan *plan, struct probed_file *file)
{
    if (file->is_searched || !file->elf)
        return;
    file->is_searched = true;
    struct elf_symbol_table imports = elf_symbols(file->elf, SHT_DYNSYM);
    struct file_search_state search = {plan, file, .is_c_library = file->gates.count && imports.count > 1};
    for (size_t i = 1; i < imports.count && !search.is_c_library; i++) {
        const char *name = string_in(imports.strings, elf_symbol_at(&imports, i).name);
        file->may_load_code |= name && loads_code(name);
    }
    probed_file_visit_symbols(file, match_symbol, &search);
    if (search.candidates.count)
        plan_candidates(&search);
    function_name_free(&search.name);
    vector_free(&search.candidates);
}

void probe_plan_free(struct probe_plan *plan)
{
    for_each (item, &plan->files) {
        struct probed_file *file = *item;
        binary_free(&file->binary);
        elf_close(file->elf);
        close(file->descriptor);
        vector_free(&file->gates);
        vector_free(&file->catches);
        vector_free(&file->probes);
        free(file->path);
        free(file);
    }
    vector_free(&plan->files);
    selectors_free(&plan->selectors);
    free(plan->decoder);
    string_table_free(&plan->strings);
    table_free(&plan->functions);
}
