#include "builder/modules.h"

#include <errno.h>

static uint32_t add_module(struct profile *profile, const char *path, const char *build_id)
{
    struct module_key key = {profile_string(profile, path), profile_string(profile, build_id)};
    uint32_t number = table_intern(&profile->modules, &key);
    profile->modules.items[number].name = profile_string(profile, base_name(path));
    return number;
}

// Passes on what the search for files saw. `used` is the file that serves, or NULL.
static void take_search_log(struct profile *profile, struct module *module, struct search_log *log, const char *used)
{
    module->state = log->damage.count && !used ? MODULE_DAMAGED
                    : used                     ? MODULE_FOUND
                    : log->refusals.count      ? MODULE_REFUSED
                                               : MODULE_MISSING;
    module->file = profile_string(profile, used);
    module->searched.count = 0;
    if (log->shortage)
        profile->shortage = profile_string(profile, log->shortage);
    // Split units are looked for by several threads at once.
    vector_sort(&log->damage, compare_strings);
    vector_sort(&log->refusals, compare_strings);
    AUTO_FREE char *own = format_string("%s: ", profile_text(profile, module->key.path));
    for_each (miss, &log->misses) {
        vector_push(&module->searched, profile_string(profile, *miss));
        if (!used && starts_with(*miss, own) && !equal_strings(*miss + strlen(own), file_problem(ENOENT)))
            module->obstacle = profile_string(profile, *miss + strlen(own));
    }
    if (log->refusals.count)
        profile_note(profile, NOTE_WARNING, "not using %s%s%s", log->refusals.items[0], used ? ". Using " : "",
                     used ? used : "");
    if (log->damage.count)
        profile_note(profile, NOTE_WARNING, "%s", log->damage.items[0]);
}

static void note_damaged_files(struct profile *profile, struct module *module, const struct search_log *log)
{
    for_each (elf, &log->files) {
        if ((*elf)->damage) {
            profile_note(profile, NOTE_WARNING, "%s: %s, so some names may be missing", (*elf)->path, (*elf)->damage);
            module->state = MODULE_DAMAGED;
        }
        if (*elf == log->partial)
            profile_note(profile, NOTE_WARNING,
                         "%s was too large to keep whole and has changed since, so it has only its symbols: inlined "
                         "frames and lines may be missing",
                         profile_text(profile, module->key.path));
    }
}

struct binary_module *module_builder_entry(struct module_builder *modules, uint32_t number)
{
    while (modules->binaries.count <= number)
        vector_push(&modules->binaries, (struct binary_module){.module = NONE});
    return &modules->binaries.items[number];
}

void module_builder_adopt(struct module_builder *modules, uint32_t number, uint32_t module)
{
    module_builder_entry(modules, number)->module = module;
}

uint32_t module_builder_binary(struct module_builder *modules, uint32_t number)
{
    struct binary_module *entry = module_builder_entry(modules, number);
    if (entry->is_described)
        return entry->module;
    const struct builder_context *context = modules->context;
    struct profile *profile = context->profile;
    struct binary *binary = context->module_map->binaries.items[number];
    const struct binary_identity *identity = &binary->identity;
    const struct symbol_query *query = entry->query ? entry->query : &(struct symbol_query){0};
    AUTO_FREE char *path = identity->kind == BINARY_KERNEL ? copy_string(KERNEL_NAME) : binary_plain_path(identity);
    const struct build_id *id =
        identity->build_id.size || !binary->code ? &identity->build_id : &binary->code->build_id;
    bool is_adopted = entry->module != NONE;
    entry->module = is_adopted ? entry->module : add_module(profile, path, build_id_hex(id).text);
    entry->is_described = true;
    struct module *module = &profile->modules.items[entry->module];
    module->binary = context->options->keeps_inputs ? binary : NULL;
    module->kind =
        identity->kind == BINARY_KERNEL || identity->kind == BINARY_KERNEL_MODULE ? FRAME_KERNEL : FRAME_USER;
    module->kernel = module->binary && module->kind == FRAME_KERNEL ? &context->module_map->kernel : NULL;
    module->has_symbols = query->has_symbols;
    module->has_debug_info = query->has_debug_info || (is_adopted && module->has_debug_info);
    module->language = profile_string(profile, query->language);
    module->debug_file = profile_string(profile, binary->debug ? binary->debug->path : NULL);
    take_search_log(profile, module, &binary->log,
                    query->kallsyms ? query->kallsyms->place
                    : binary->code  ? binary->code->path
                                    : NULL);
    note_damaged_files(profile, module, &binary->log);
    vector_push(&modules->logs, &binary->log);
    // A later source is only read for kernel modules that the earlier ones lack.
    if (query->kallsyms && (!modules->kallsyms || query->kallsyms > modules->kallsyms))
        modules->kallsyms = query->kallsyms;
    if (binary->is_unverified && !is_adopted)
        profile_note(profile, NOTE_NOTICE,
                     "%s: it lacks build ids for some files under --symfs, so only their size was checked. Record with "
                     "--buildid-mmap",
                     context->input_name);
    return entry->module;
}

uint32_t module_builder_jit(struct module_builder *modules, uint32_t number)
{
    while (modules->jits.count <= number)
        vector_push(&modules->jits, NONE);
    uint32_t *known = &modules->jits.items[number];
    if (*known != NONE)
        return *known;
    struct profile *profile = modules->context->profile;
    struct jit_code *jit = modules->context->module_map->jits.items[number].code;
    const struct tasks *tasks = modules->context->module_map->tasks;
    AUTO_FREE char *path = jit->dump_path ? copy_string(jit->dump_path) : format_string("/tmp/perf-%u.map", jit->pid);
    *known = add_module(profile, path, NULL);
    struct module *module = &profile->modules.items[*known];
    struct short_text spare;
    module->kind = FRAME_JIT;
    module->jit = modules->context->options->keeps_inputs ? jit_code_table(jit) : NULL;
    module->has_symbols = jit_code_table(jit)->functions.count > 0;
    module->language =
        profile_string(profile, tasks_comm_name(tasks, tasks_comm_at(tasks, jit->pid, UINT64_MAX), jit->pid, &spare));
    take_search_log(profile, module, &jit->log, jit->place);
    vector_push(&modules->logs, &jit->log);
    return *known;
}

uint32_t module_builder_runtime(struct module_builder *modules, const char *name)
{
    struct profile *profile = modules->context->profile;
    uint32_t number = add_module(profile, name, NULL);
    struct module *module = &profile->modules.items[number];
    module->kind = FRAME_JIT;
    module->has_symbols = module->is_runtime = true;
    return number;
}

void module_builder_free(struct module_builder *modules)
{
    vector_free(&modules->binaries);
    vector_free(&modules->logs);
    vector_free(&modules->jits);
}
