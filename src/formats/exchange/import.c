#include "formats/exchange/import.h"

#include "object/breakpad_id.h"

#define PAGE_MASK UINT64_C(4095)

// What is known of a module that has addresses to be named.
struct library_binary {
    uint32_t module;
    uint32_t binary;     // in the module map; NONE for the kernel and for JIT code, whose addresses stay unnamed
    bool can_be_checked; // Otherwise no file is looked for, since any could be the wrong one.
};

struct demangled_name {
    uint32_t symbol, name;
};

static void free_exchange(void *state)
{
    struct exchange *exchange = state;
    builder_free(&exchange->builder);
    module_map_free(&exchange->module_map);
    debuginfod_free(&exchange->search.debuginfod);
    vector_free(&exchange->libraries);
    vector_free(&exchange->rows);
    vector_free(&exchange->lifetimes);
    table_free(&exchange->binaries);
    table_free(&exchange->demangled);
    vector_free(&exchange->frames);
    vector_free(&exchange->name);
    free(exchange);
}

bool exchange_fail(struct exchange *exchange, enum error_code code, const char *format, ...)
{
    AUTO_FREE char *problem = format_own_arguments(format);
    if (!exchange->failed)
        error_set_as(exchange->error, code, "%s: %s", exchange->input->name, problem);
    exchange->failed = true;
    return false;
}

void exchange_check_event(struct exchange *exchange)
{
    const char *wanted = exchange->options->event;
    if (wanted && !equal_strings(wanted, "all") &&
        !(starts_with(exchange->event, wanted) && strchr(":/", exchange->event[strlen(wanted)])))
        exchange_fail(exchange, ERROR_INVALID_OPTION, "it has no samples of an event '%s', only those of %s", wanted,
                      exchange->event);
}

static enum frame_kind kind_of_file(const char *name)
{
    if (starts_with(name, KERNEL_NAME) || starts_with(name, "vmlinux") || ends_with(name, ".ko") ||
        strstr(name, ".ko."))
        return FRAME_KERNEL;
    bool is_map = starts_with(name, "perf-") && ends_with(name, ".map");
    return is_map || (starts_with(name, "jit-") && ends_with(name, ".dump")) ? FRAME_JIT : FRAME_USER;
}

uint32_t exchange_module(struct exchange *exchange, uint32_t path, uint32_t build_id)
{
    struct profile *profile = exchange->profile;
    struct module_key key = {path, build_id};
    uint32_t number = table_intern(&profile->modules, &key);
    struct module *module = &profile->modules.items[number];
    if (!module->name) {
        module->name = profile_string(profile, base_name(profile_text(profile, path)));
        module->is_runtime = is_runtime_module_name(profile_text(profile, path));
        module->kind = module->is_runtime ? FRAME_JIT : kind_of_file(profile_text(profile, module->name));
    }
    return number;
}

uint32_t exchange_demangle(struct exchange *exchange, uint32_t name)
{
    struct demangled_name *known = table_entry(&exchange->demangled, &name);
    if (!known->name) {
        demangle_printed_name(profile_text(exchange->profile, name), &exchange->name);
        known->name = profile_string(exchange->profile, text_string(&exchange->name));
    }
    return known->name;
}

static uint32_t intern_location(struct exchange *exchange, struct location location)
{
    return resolver_intern(worker_resolver(builder_worker(&exchange->builder, 0)), location);
}

static uint32_t intern_frame(struct exchange *exchange, struct frame frame)
{
    struct profile *profile = exchange->profile;
    frame.name = frame.name ? frame.name : profile_string(profile, "[unknown]");
    const char *name = profile_text(profile, frame.name);
    if (is_marker_name(name))
        return profile_marker(profile, name);
    frame.unnamed = *name == '[' && name[string_length_at(&profile->strings, frame.name) - 1] == ']';
    if (frame.module != NONE) {
        struct module *module = &profile->modules.items[frame.module];
        frame.kind = frame.kind ? frame.kind : (uint8_t)module->kind;
        module->has_symbols |= !frame.unnamed;
        module->has_debug_info |= frame.line != 0;
    }
    if (!exchange->options->lines)
        frame.file = frame.line = 0;
    if (!exchange->options->addresses)
        frame.start_line = 0;
    return table_intern(&profile->frames, &frame);
}

uint32_t exchange_named_location(struct exchange *exchange, const struct frame *frames, size_t count)
{
    index_vector *kept = &exchange->frames;
    for (kept->count = 0; count-- > 0;)
        if (!frames[count].inlined || exchange->options->inlined)
            vector_push(kept, intern_frame(exchange, frames[count]));
    return intern_location(exchange, frame_builder_add_named(&exchange->builder.frames, kept->items, kept->count));
}

// Without a build id, only a file at the library's own path can be checked. Then the search is told what to find there.
static bool identify_by_breakpad_id(struct binary *binary, const char *wanted)
{
    struct binary_identity *identity = &binary->identity;
    const char *root = binary->search->options->symfs;
    struct file file;
    if (!(root && search_log_open(&binary->log, &file, root, identity->path)) &&
        !search_log_open(&binary->log, &file, root = NULL, identity->path))
        return false;
    AUTO_FREE char *place = search_log_place(root, identity->path);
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
    return matches;
}

static const struct library_binary *binary_of(struct exchange *exchange, const struct exchange_library *library)
{
    size_t known = exchange->binaries.count;
    struct library_binary *entry = table_entry(&exchange->binaries, &library->module);
    if (exchange->binaries.count == known)
        return entry;
    const struct profile *profile = exchange->profile;
    const struct module *module = &profile->modules.items[library->module];
    const char *path = profile_text(profile, module->key.path);
    struct binary_identity identity = {
        .kind = equal_strings(path, "[vdso]") ? BINARY_VDSO : BINARY_USER,
        .path = path,
        .build_id = parse_build_id(profile_text(profile, module->key.build_id)),
        .first_offset = library->first_offset,
        .end_offset = library->end_offset,
    };
    entry->binary = module->kind == FRAME_USER ? module_map_add_binary(&exchange->module_map, identity) : NONE;
    if (entry->binary == NONE)
        return entry;
    module_builder_adopt(&exchange->builder.modules, entry->binary, library->module);
    entry->can_be_checked = identity.build_id.size || library->end_offset ||
                            identify_by_breakpad_id(exchange->module_map.binaries.items[entry->binary],
                                                    profile_text(profile, library->breakpad_id));
    return entry;
}

// Makes the address the ELF file's own.
static bool place_in_file(struct binary *binary, const struct exchange_library *library, uint64_t *address)
{
    if (!binary_code(binary))
        return false;
    if (library->has_offsets)
        return binary_address_of(binary, *address, address);
    const struct elf_segment *first = elf_segment(binary->code, PT_LOAD);
    *address += first ? first->address : 0;
    return first;
}

uint32_t exchange_address_location(struct exchange *exchange, uint32_t library, uint64_t address)
{
    if (library == NONE)
        return exchange_named_location(exchange, &(struct frame){.module = NONE}, 1);
    const struct library_binary *entry = binary_of(exchange, &exchange->libraries.items[library]);
    if (entry->binary == NONE) {
        struct frame frame = unnamed_frame(exchange->profile, entry->module, 0);
        return exchange_named_location(exchange, &frame, 1);
    }
    bool is_placed = entry->can_be_checked && place_in_file(exchange->module_map.binaries.items[entry->binary],
                                                            &exchange->libraries.items[library], &address);
    return intern_location(exchange, is_placed ? (struct location){address, entry->binary, LOCATION_BINARY}
                                               : (struct location){0, entry->binary, LOCATION_UNPLACED});
}

static bool check_options(struct exchange *exchange)
{
    const struct load_options *options = exchange->options;
    if (options->clock != CLOCK_ON_CPU || options->itrace)
        return exchange_fail(exchange, ERROR_INVALID_OPTION,
                             "it holds the samples that were chosen when it was written, so " OPTION(
                                 "clock") " and " OPTION("itrace") " cannot apply. Name the recording");
    if (options->weighting == WEIGHT_INSTRUCTIONS && !equal_strings(exchange->unit, "instructions"))
        return exchange_fail(exchange, ERROR_INVALID_OPTION,
                             "it counts %s, so " OPTION("weight") " instructions cannot apply", exchange->unit);
    if (options->selection.cpus.count)
        return exchange_fail(exchange, ERROR_INVALID_OPTION,
                             "its samples do not say which CPU they are from, so --cpu cannot apply");
    if (options->selection.by_time && !exchange->has_times)
        return exchange_fail(exchange, ERROR_INVALID_OPTION, "its samples have no times, so --time cannot apply");
    return true;
}

static bool check_sums(struct exchange *exchange, struct amount *sum)
{
    for_each (sample, &exchange->rows)
        amount_add(sum, sample->amount);
    if (!amount_fits(*sum))
        return exchange_fail(exchange, ERROR_DAMAGED, "it is damaged: its weights add up to more than 2^63");
    return exchange->rows.count || exchange_fail(exchange, ERROR_NO_SAMPLES, "it has no samples. Record for longer");
}

// Returns the times to keep.
static struct number_range cover_times(struct exchange *exchange)
{
    uint64_t first = UINT64_MAX, last = 0;
    for_each (sample, &exchange->rows) {
        first = MIN(first, sample->time);
        last = MAX(last, sample->time);
    }
    if (exchange->has_times) {
        timeline_cover(&exchange->profile->timeline, first, last,
                       exchange->has_date ? first + exchange->wall_offset : 0);
        exchange->profile->duration += last - first;
    }
    return selection_times(&exchange->options->selection, first);
}

// The samples of a row share its time and its weight.
static void add_timed_samples(struct worker *worker, const struct exchange_row *row, uint32_t thread, uint16_t event)
{
    for (uint64_t left = row->amount.count, weight = row->amount.weight; left > 0; weight -= weight / left, left--)
        worker_add_stack(worker, row->stack, thread, event, (struct amount){0},
                         &(struct timed_sample){row->time, weight / left, .cpu = NONE, event});
}

static void add_rows(struct exchange *exchange, uint64_t count)
{
    enum { MOST_SAMPLES_PER_ROW = 16, ALWAYS_TIMED = 1 << 20 };
    struct profile *profile = exchange->profile;
    const struct load_options *options = exchange->options;
    struct worker *worker = builder_worker(&exchange->builder, 0);
    bool keeps_times =
        options->timeline && exchange->has_times && count <= exchange->rows.count * MOST_SAMPLES_PER_ROW + ALWAYS_TIMED;
    // Weights that are samples make room for another input's fractions.
    uint64_t scale = power_of_ten(profile->unit.decimals);
    bool counts_samples = options->weighting == WEIGHT_SAMPLES || equal_strings(exchange->unit, "samples");
    uint16_t event = (uint16_t)profile_event(profile, exchange->event, exchange->frequency, exchange->kind);
    struct number_range times = cover_times(exchange);
    uint32_t no_frames = stack_push(exchange->stacks, EMPTY_STACK, exchange_named_location(exchange, NULL, 0));
    for_each (row, &exchange->rows) {
        const struct thread *named = &row->thread;
        if (row->time < times.first || row->time > times.last ||
            !selection_has_thread(&options->selection, named->pid, named->tid, profile_text(profile, named->name)))
            continue;
        uint32_t thread = worker_named_thread(worker, named);
        row->stack = row->stack == EMPTY_STACK ? no_frames : row->stack;
        row->amount.weight = counts_samples ? saturating_product(row->amount.count, scale) : row->amount.weight;
        worker_add_stack(worker, row->stack, thread, event, row->amount, NULL);
        if (keeps_times)
            add_timed_samples(worker, row, thread, event);
    }
    for_each (lifetime, &exchange->lifetimes)
        if (keeps_times)
            vector_push(&profile->timeline.lifetimes, *lifetime);
}

static void warn_of_unused_options(const struct exchange *exchange, bool has_addresses)
{
    const struct search_options *search = &exchange->options->search;
    if (search->kallsyms || search->vmlinux || search->maps.count)
        profile_note(exchange->profile, NOTE_WARNING,
                     "%s: " OPTION("kallsyms") ", " OPTION("vmlinux") " and " OPTION(
                         "map") " do nothing for this format. Name the recording instead",
                     exchange->input->name);
    else if (!has_addresses && (search->symfs || search->debug_directories.count))
        profile_note(exchange->profile, NOTE_WARNING,
                     "%s: it has its names already, so " OPTION("symfs") " and " OPTION("debug-dir") " do nothing",
                     exchange->input->name);
}

static bool finish(struct exchange *exchange)
{
    struct amount sum = {0};
    if (!check_sums(exchange, &sum) || !check_options(exchange))
        return false;
    const char *unit = exchange->options->weighting == WEIGHT_SAMPLES ? "samples" : exchange->unit;
    if (equal_strings(unit, "samples"))
        unit = unit_with_decimals(exchange->profile->unit.decimals);
    if (!import_set_unit(exchange->profile, exchange->input, unit, exchange->error))
        return false;
    warn_of_unused_options(exchange, exchange->binaries.count);
    add_rows(exchange, sum.count);
    builder_finish(&exchange->builder);
    for_each (entry, &exchange->binaries) {
        struct module *module = &exchange->profile->modules.items[entry->module];
        if (entry->binary == NONE)
            module->state = module->has_symbols ? MODULE_FOUND : MODULE_MISSING;
    }
    return true;
}

bool exchange_load(struct profile *profile, const struct input *input, const struct load_options *options,
                   void (*read)(struct exchange *exchange), struct error *error)
{
    struct exchange *exchange = allocate(1, sizeof *exchange);
    *exchange = (struct exchange){profile, input, options, error, .search.options = &options->search};
    module_map_init(&exchange->module_map, &exchange->no_tasks, &exchange->search, &(struct build_id){0}, false);
    builder_init(&exchange->builder,
                 (struct builder_context){profile, options, input->name, .module_map = &exchange->module_map});
    exchange->stacks = &builder_worker(&exchange->builder, 0)->stacks;
    read(exchange);
    bool loaded = !exchange->failed && finish(exchange);
    import_release(profile, options, exchange, free_exchange);
    return loaded;
}
