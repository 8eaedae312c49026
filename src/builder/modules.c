#include "formats/perf/load/session.h"

#include "builder/naming.h"
#include "formats/perf/fingerprint.h"
#include "symbols/package.h"
#include "symbols/store.h"

#include <fcntl.h>

static struct module *add_module(struct profile *profile, const char *path, const char *build_id, uint32_t *number)
{
    struct module_key key = {profile_string(profile, path), profile_string(profile, build_id)};
    *number = table_intern(&profile->modules, &key);
    struct module *module = &profile->modules.items[*number];
    module->name = profile_string(profile, base_name(path));
    return module;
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

uint32_t module_of_binary(struct session *session, uint32_t number)
{
    if (session->binary_modules[number] != NONE)
        return session->binary_modules[number];
    struct profile *profile = session->profile;
    struct binary *binary = session->module_map.binaries.items[number];
    const struct binary_identity *identity = &binary->identity;
    const struct name_query unasked = {0};
    const struct name_query *query =
        session->binary_queries[number] == NONE ? &unasked : &session->queries.items[session->binary_queries[number]];
    char *path = identity->kind == BINARY_KERNEL ? copy_string(KERNEL_NAME) : binary_plain_path(identity);
    const struct build_id *id =
        identity->build_id.size || !binary->code ? &identity->build_id : &binary->code->build_id;
    struct module *module = add_module(profile, path, build_id_hex(id).text, &session->binary_modules[number]);
    module->kind =
        identity->kind == BINARY_KERNEL || identity->kind == BINARY_KERNEL_MODULE ? FRAME_KERNEL : FRAME_USER;
    module->has_symbols = query->has_symbols;
    module->has_debug_info = query->has_debug_info;
    module->language = profile_string(profile, query->language);
    module->debug_file = profile_string(profile, binary->debug ? binary->debug->path : NULL);
    take_search_log(profile, module, &binary->log,
                    query->kallsyms ? query->kallsyms->place
                    : binary->code  ? binary->code->path
                                    : NULL);
    note_damaged_files(profile, module, &binary->log);
    if (binary->is_unverified)
        profile_note(profile, NOTE_NOTICE,
                     "%s: it lacks build ids for some files under --symfs, so only their size was checked. Record with "
                     "--buildid-mmap",
                     session->input->name);
    if (session->options->diagnose && module->state == MODULE_FOUND && !module->has_symbols &&
        !session->options->search.symfs) {
        char *package = package_of_file(path);
        module->package = profile_string(profile, package);
        free(package);
    }
    free(path);
    return session->binary_modules[number];
}

uint32_t module_of_jit(struct session *session, uint32_t number)
{
    if (session->jit_modules[number] != NONE)
        return session->jit_modules[number];
    struct jit_code *jit = session->module_map.jits.items[number].code;
    const struct tasks *tasks = &session->recording.tasks;
    char *path = jit->dump_path ? copy_string(jit->dump_path) : format_string("/tmp/perf-%u.map", jit->pid);
    struct module *module = add_module(session->profile, path, NULL, &session->jit_modules[number]);
    struct short_text spare;
    module->kind = FRAME_JIT;
    module->has_symbols = jit_code_table(jit)->functions.count > 0;
    module->language = profile_string(
        session->profile, name_of_comm(tasks, tasks_comm_at(tasks, jit->pid, UINT64_MAX), jit->pid, &spare));
    take_search_log(session->profile, module, &jit->log, jit->place);
    free(path);
    return session->jit_modules[number];
}

struct collection {
    struct store store;
    struct string_table saved;
    uint64_t size;
};

static bool save_file(struct collection *collection, const char *name, const struct file *file, struct error *error)
{
    size_t known = string_count(&collection->saved);
    if (intern_string(&collection->saved, name) < known)
        return true;
    collection->size += file->bytes.size;
    // Writing a file anew would fill its holes, and end its sharing with other recordings.
    struct stat present;
    return (fstatat(collection->store.folder, name, &present, AT_SYMLINK_NOFOLLOW) == 0 &&
            is_same_file(&present, &file->status)) ||
           store_add(&collection->store, name, file->bytes, error);
}

static bool save_search_log(struct collection *collection, const struct search_log *log, struct error *error)
{
    for_each (used, &log->used)
        if (!save_file(collection, used->store_name, used->file, error))
            return false;
    return true;
}

bool collect_files(struct session *session, struct error *error)
{
    if (!session->input->path)
        return fail(error, "%s: collect saves files beside a recording, so that must be a file too",
                    session->input->name);
    struct collection collection = {0};
    bool saved = store_open(&collection.store, session->input->path, session->recording.fingerprint,
                            fingerprint_matches_file, error);
    for (size_t i = 0; i < session->module_map.binaries.count; i++)
        saved = saved && (session->binary_modules[i] == NONE ||
                          save_search_log(&collection, &session->module_map.binaries.items[i]->log, error));
    for (size_t i = 0; i < session->module_map.jits.count; i++)
        saved = saved && (session->jit_modules[i] == NONE ||
                          save_search_log(&collection, &session->module_map.jits.items[i].code->log, error));
    // A later source is only read for modules that the earlier ones lack.
    const struct kallsyms_source *kallsyms = NULL;
    for_each (query, &session->queries)
        if (query->kallsyms && (!kallsyms || query->kallsyms > kallsyms))
            kallsyms = query->kallsyms;
    saved = saved && (!kallsyms || save_file(&collection, "kallsyms", &kallsyms->file, error));
    size_t count = string_count(&collection.saved) - 1;
    if (saved)
        profile_note(session->profile, NOTE_NOTICE, "saved %zu file%s (%.1f MB) in %s. Copy that folder along with %s",
                     count, plural(count), (double)collection.size / 1e6, collection.store.path, session->input->name);
    string_table_free(&collection.saved);
    store_close(&collection.store);
    return saved;
}
