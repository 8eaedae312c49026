#include "symbols/file_search.h"

#include "base/text.h"
#include "symbols/symbols_folder.h"

#include <errno.h>
#include <unistd.h>

struct file_search file_search_begin(const struct search_target *target, const struct build_id *build_id,
                                     const char *role)
{
    char *entry_name = binary_identity_entry(target->identity, role), *path = binary_plain_path(target->identity);
    struct file_search file_search = {target,     target->search, build_id,
                                      entry_name, path,           .directory = directory_name(path)};
    file_search_under(&file_search, target->search->symbols_folder, "%s", entry_name);
    return file_search;
}

// A library can be mapped from within an archive, or from the end of another program, whose build id it then has in the
// recording. Sets `id` to the one that the recording would have.
static struct elf *open_mapped_part(const struct search_target *target, struct file file, const char *place,
                                    struct build_id *id)
{
    const struct binary_identity *identity = target->identity;
    struct elf *outer = elf_peek(file.bytes, 0);
    *id = outer ? outer->build_id : (struct build_id){0};
    bool may_be_within = !target->code && identity->kind == BINARY_USER &&
                         !(outer && elf_has_code_between(outer, identity->first_offset, identity->end_offset));
    uint64_t start = may_be_within ? elf_find_embedded(file.bytes, identity->first_offset, identity->end_offset) : 0;
    elf_close(outer);
    return elf_open_at(file, start, place);
}

void file_search_consider(struct file_search *file_search, struct file file, const char *place)
{
    struct build_id id;
    struct elf *elf = open_mapped_part(file_search->target, file, place, &id);
    bool wants_id = file_search->build_id && file_search->build_id->size;
    const char *problem = NULL;
    if (!elf)
        problem = "not an ELF file";
    else if (wants_id && !build_ids_match(file_search->build_id, &id))
        problem = "its build id is not the recorded one, so it is another build";
    else if (file_search->validate)
        problem = file_search->validate(file_search, elf);
    if (!problem) {
        file_search->found = elf;
        return;
    }
    bool damaged = elf ? elf->damage != NULL : wants_id;
    enum search_log_list list = file_search->is_guessing || !*problem ? SEARCH_LOG_MISS
                                : damaged                             ? SEARCH_LOG_DAMAGE
                                : elf                                 ? SEARCH_LOG_REFUSAL
                                                                      : SEARCH_LOG_MISS;
    search_log_note(file_search->target->log, list, place,
                    elf && damaged ? elf->damage
                    : *problem     ? problem
                                   : "it adds nothing");
    elf_close(elf);
}

void file_search_at(struct file_search *file_search, const char *root, const char *format, ...)
{
    if (file_search->found)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = format_string_list(format, arguments);
    va_end(arguments);
    struct file file;
    if (search_log_open(file_search->target->log, &file, root, path)) {
        AUTO_FREE char *place = search_log_place(root, path);
        file_search_consider(file_search, file, place);
    }
}

void file_search_by_build_id(struct file_search *file_search, const char *suffix)
{
    if (!file_search->build_id->size)
        return;
    struct build_id_text id = build_id_hex(file_search->build_id);
    const struct search_options *options = file_search->search->options;
    for_each (directory, &options->debug_directories)
        file_search_at(file_search, NULL, "%s/.build-id/%.2s/%s%s", *directory, id.text, id.text + 2, suffix);
    file_search_under(file_search, options->symfs, "/usr/lib/debug/.build-id/%.2s/%s%s", id.text, id.text + 2, suffix);
    file_search_at(file_search, NULL, "/usr/lib/debug/.build-id/%.2s/%s%s", id.text, id.text + 2, suffix);
}

void file_search_in_perf_cache(struct file_search *file_search, const char *name)
{
    if (!file_search->build_id->size)
        return;
    struct build_id_text id = build_id_hex(file_search->build_id);
    // The cache's files are hard links, which change when the original is overwritten.
    bool was_guessing = file_search->is_guessing;
    file_search->is_guessing = true;
    file_search_under(file_search, file_search->search->options->symfs, "/.debug/.build-id/%.2s/%s/%s", id.text,
                      id.text + 2, name);
    if (file_search->search->perf_cache)
        file_search_at(file_search, NULL, "%s/.build-id/%.2s/%.38s/%s", file_search->search->perf_cache, id.text,
                       id.text + 2, name);
    file_search->is_guessing = was_guessing;
}

// Few files have these entries, so their absence is not worth a line in the log.
static void try_optional_entry(struct file_search *file_search, const char *suffix)
{
    if (file_search->found || !file_search->search->symbols_folder)
        return;
    AUTO_FREE char *path =
        format_string("%s/%s%s", file_search->search->symbols_folder, file_search->entry_name, suffix);
    if (access(path, F_OK) == 0)
        file_search_at(file_search, file_search->search->symbols_folder, "%s%s", file_search->entry_name, suffix);
}

void file_search_linked_original(struct file_search *file_search)
{
    bool was_guessing = file_search->is_guessing;
    file_search->is_guessing = true;
    try_optional_entry(file_search, SYMBOLS_FOLDER_ORIGINAL_SUFFIX);
    file_search->is_guessing = was_guessing;
}

void file_search_partial_copy(struct file_search *file_search)
{
    if (file_search->found)
        return;
    file_search->validate = NULL;
    try_optional_entry(file_search, SYMBOLS_FOLDER_PARTIAL_SUFFIX);
    file_search->is_partial = file_search->found != NULL;
}

void file_search_debuginfod(struct file_search *file_search, enum debuginfod_part part)
{
    if (file_search->found || !file_search->build_id->size || file_search->search->while_recording ||
        !debuginfod_is_wanted())
        return;
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int descriptor = debuginfod_fetch(&file_search->search->debuginfod, part, file_search->build_id, &path);
    struct file file;
    if (descriptor >= 0 && file_load(&file, descriptor))
        file_search_consider(file_search, file, path);
    else if (descriptor >= 0 && file_error_is_shortage(errno))
        search_log_note(file_search->target->log, SEARCH_LOG_SHORTAGE, path, file_problem(errno));
    else
        search_log_note(file_search->target->log, SEARCH_LOG_MISS, "debuginfod", "no server gave it");
}

struct elf *file_search_finish(struct file_search *file_search)
{
    if (file_search->found) {
        AUTO_FREE char *name = format_string("%s%s", file_search->entry_name,
                                             file_search->is_partial ? SYMBOLS_FOLDER_PARTIAL_SUFFIX : "");
        search_log_use(file_search->target->log, name, &file_search->found->file);
        search_log_keep(file_search->target->log, file_search->found, file_search->is_partial);
    }
    free(file_search->entry_name);
    free(file_search->path);
    free(file_search->directory);
    return file_search->found;
}
