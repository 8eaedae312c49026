#include "symbols/kernel.h"

#include "base/clock.h"
#include "base/text.h"

#include <sys/utsname.h>

// Old versions of perf record a mapping that goes on to the modules, which says nothing of the kernel's size.
enum { MAX_KERNEL_SIZE = 256 << 20, PAGE_SIZE_MASK = 4095 };

struct build_id running_kernel_build_id(void)
{
    CLEANUP(file_close) struct file notes = {0};
    if (!file_open(&notes, NULL, "/sys/kernel/notes"))
        return (struct build_id){0};
    return build_id_in_notes(cursor_over(notes.bytes, false));
}

bool is_running_kernel(const struct build_id *id, const char *release)
{
    struct build_id running = running_kernel_build_id();
    if (id->size && running.size)
        return build_ids_match(id, &running);
    struct utsname system;
    return release && uname(&system) == 0 && equal_strings(system.release, release);
}

static const char *reference_symbol(const struct binary_identity *identity)
{
    const char *end = strchr(identity->path, ']');
    return end && end[1] ? end + 1 : "_text";
}

static bool recorded_in_this_boot(const struct search_context *search)
{
    uint64_t boot = clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME);
    struct utsname system;
    return search->recorded_until > boot && search->host && uname(&system) == 0 &&
           equal_strings(system.nodename, search->host);
}

enum verdict { AGREES, DISAGREES, CANNOT_TELL };

static enum verdict compare_size(const struct binary_identity *identity, const struct kallsyms_source *source)
{
    uint64_t text_end = kallsyms_address(&source->table, "_etext"), end = identity->end - source->slide;
    if (!identity->first_offset || identity->end - identity->start > MAX_KERNEL_SIZE || !text_end)
        return CANNOT_TELL;
    uint64_t data_end = kallsyms_address(&source->table, "_edata");
    // perf before 5.8 or so ends the mapping at a page or at the first module.
    return end == text_end || end == data_end                                         ? AGREES
           : (end & PAGE_SIZE_MASK) == 0 || (!data_end && end > text_end + (1 << 20)) ? CANNOT_TELL
                                                                                      : DISAGREES;
}

static const char *validate_table(const struct kernel *kernel, enum kallsyms_origin origin,
                                  struct kallsyms_source *source)
{
    const struct binary_identity *identity = &kernel->image->identity;
    const struct search_context *search = kernel->image->search;
    if (!source->table.symbols.count)
        return source->table.hidden_count ? "its addresses are hidden: read it as root, or set kernel.kptr_restrict=0"
                                          : "it has no lines of the form ADDRESS TYPE NAME";
    uint64_t reference = kallsyms_address(&source->table, reference_symbol(identity));
    source->slide = identity->first_offset && reference ? identity->first_offset - reference : 0;
    enum verdict size = compare_size(identity, source);
    if (size == DISAGREES)
        return "it is another kernel's: the size of its code is not the recorded one";
    if (origin == KALLSYMS_RUNNING && !search->same_kernel && size != AGREES)
        return "nothing in the recording shows that it is this kernel's";
    bool is_of_any_boot =
        origin == KALLSYMS_PERF_CACHE || (origin == KALLSYMS_RUNNING && !recorded_in_this_boot(search));
    return !identity->first_offset && is_of_any_boot ? "the recording does not say where the kernel was loaded" : NULL;
}

// Returns the path to free(), or NULL if this origin does not apply. Sets `*root` if the path lies under one.
static char *locate(struct kernel *kernel, enum kallsyms_origin origin, const char **root)
{
    const struct search_context *search = kernel->image->search;
    const struct build_id *id = &kernel->image->identity.build_id;
    const char *symfs = search->options->symfs;
    switch (origin) {
    case KALLSYMS_OPTION:
        return search->options->kallsyms ? copy_string(search->options->kallsyms) : NULL;
    case KALLSYMS_SYMBOLS_FOLDER:
        return (*root = search->symbols_folder) ? copy_string("kallsyms") : NULL;
    case KALLSYMS_KCORE_DIR:
        return (*root = search->folder) ? copy_string("kcore_dir/kallsyms") : NULL;
    case KALLSYMS_PERF_CACHE:
        return search->perf_cache && id->size
                   ? format_string("%s/[kernel.kallsyms]/%s/kallsyms", search->perf_cache, build_id_hex(id).text)
                   : NULL;
    case KALLSYMS_SYMFS:
        // A live root's /proc is this machine's, which must pass the checks for that.
        if (!symfs || equal_strings(symfs, "/") || starts_with(symfs, "/proc/"))
            return NULL;
        *root = symfs;
        return copy_string("/proc/kallsyms");
    default:
        if (search->same_kernel || (!id->size && !search->kernel_release))
            return copy_string("/proc/kallsyms");
        search_log_note(&kernel->image->log, SEARCH_LOG_REFUSAL, "/proc/kallsyms",
                        "this machine runs another kernel than the recorded one");
        return NULL;
    }
}

static const struct kallsyms_source *load_source(struct kernel *kernel, enum kallsyms_origin origin)
{
    struct kallsyms_source *source = &kernel->sources[origin];
    if (once_begin(&source->sought)) {
        struct search_log *log = &kernel->image->log;
        const char *root = NULL;
        AUTO_FREE char *path = locate(kernel, origin, &root);
        if (path && search_log_open_text(log, &source->file, root, path)) {
            source->place = search_log_place(root, path);
            kallsyms_parse(&source->table, source->file.bytes);
            const char *problem = validate_table(kernel, origin, source);
            if (problem)
                search_log_note(log, origin == KALLSYMS_OPTION ? SEARCH_LOG_DAMAGE : SEARCH_LOG_REFUSAL, source->place,
                                problem);
            source->usable = !problem;
        }
        once_end(&source->sought);
    }
    return source->usable ? source : NULL;
}

const struct kallsyms_source *kernel_kallsyms(struct kernel *kernel)
{
    const struct kallsyms_source *source = NULL;
    for (unsigned origin = 0; origin < KALLSYMS_ORIGIN_COUNT && !source; origin++)
        source = load_source(kernel, origin);
    return source;
}

bool kernel_image_slide(struct kernel *kernel, uint64_t *slide)
{
    const struct binary_identity *identity = &kernel->image->identity;
    struct elf *image = load_source(kernel, KALLSYMS_OPTION) ? NULL : binary_code(kernel->image);
    uint64_t reference = image ? elf_symbol_address(image, SHT_SYMTAB, reference_symbol(identity)) : 0;
    *slide = identity->first_offset - reference;
    return reference && identity->first_offset;
}

int kernel_open_kcore(struct kernel *kernel, const struct kallsyms **symbols)
{
    const struct search_context *search = kernel->image->search;
    enum kallsyms_origin origin = KALLSYMS_KCORE_DIR;
    int descriptor = search->folder ? open_regular_file(search->folder, "kcore_dir/kcore") : -1;
    if (descriptor < 0 && search->same_kernel && recorded_in_this_boot(search)) {
        origin = KALLSYMS_RUNNING;
        descriptor = open_regular_file(NULL, "/proc/kcore");
    }
    const struct kallsyms_source *source = descriptor < 0 ? NULL : load_source(kernel, origin);
    if (source && !source->slide)
        *symbols = &source->table;
    else
        close_if_open(&descriptor);
    return descriptor;
}

char *kernel_module_name(const char *path)
{
    const char *start = base_name(path);
    start += *start == '[';
    char *name = format_string("%.*s", (int)strcspn(start, ".]"), start);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

static void offer(struct symbol_match *match, const struct kernel_symbol *symbol, uint64_t address, struct arena *names)
{
    // What is not code still ends the function before it.
    bool is_code =
        strchr("tTwW", symbol->type) && !kernel_symbol_is(symbol, "_etext") && !kernel_symbol_is(symbol, "_einittext");
    const char *name = arena_copy(names, symbol->name, symbol->name_length);
    symbol_match_offer(match, (struct code_symbol){address, address + !is_code, name, .is_local = symbol->type >= 'a'});
}

// Tables are mostly sorted. Going backwards, the best symbol for an address comes first, and the rest need no copy.
static void offer_image(const struct kallsyms_source *source, struct symbol_match *match, struct arena *names)
{
    for (size_t i = source->table.symbols.count; i-- > 0;) {
        const struct kernel_symbol *symbol = &source->table.symbols.items[i];
        uint64_t address = symbol->address + source->slide;
        // Modules do not move with the kernel.
        if ((!*symbol->module || !source->slide) && symbol_match_wants_unsized(match, address))
            offer(match, symbol, address, names);
    }
}

// A table from another boot has the module elsewhere. Its code starts on a page, with its lowest symbol.
static bool offer_module(const struct kallsyms *table, const struct binary_identity *identity,
                         struct symbol_match *match, struct arena *names)
{
    AUTO_FREE char *name = kernel_module_name(identity->path);
    uint64_t base = UINT64_MAX;
    for_each (symbol, &table->symbols)
        if ((symbol->type | 0x20) == 't' && equal_strings(symbol->module, name))
            base = MIN(base, symbol->address);
    bool known = base != UINT64_MAX;
    base = base >= identity->start && base < identity->end ? identity->start : base & ~(uint64_t)PAGE_SIZE_MASK;
    for_each (symbol, &table->symbols)
        if (known && symbol->address >= base && equal_strings(symbol->module, name))
            offer(match, symbol, symbol->address - base + RELOCATABLE_BASE, names);
    return known;
}

const struct kallsyms_source *kernel_offer_symbols(struct kernel *kernel, const struct binary *binary,
                                                   struct symbol_match *match, struct arena *names)
{
    if (binary->identity.kind == BINARY_KERNEL_MODULE) {
        for (unsigned origin = 0; origin < KALLSYMS_ORIGIN_COUNT; origin++) {
            const struct kallsyms_source *source = load_source(kernel, origin);
            if (source && offer_module(&source->table, &binary->identity, match, names))
                return source;
        }
        return NULL;
    }
    const struct kallsyms_source *source = kernel_kallsyms(kernel);
    if (source)
        offer_image(source, match, names);
    return source;
}

void kernel_free(struct kernel *kernel)
{
    for (size_t i = 0; i < KALLSYMS_ORIGIN_COUNT; i++) {
        free(kernel->sources[i].place);
        file_close(&kernel->sources[i].file);
        kallsyms_free(&kernel->sources[i].table);
    }
}
