#include "symbols/search.h"

#include "base/byte_buffer.h"
#include "base/recode.h"
#include "base/text.h"
#include "symbols/store.h"

#include <errno.h>
#include <unistd.h>

void search_log_note(struct search_log *log, enum search_log_list list, const char *place, const char *reason)
{
    pthread_mutex_lock(&log->lock);
    const char *note = arena_format(&log->arena, "%s: %s", place, reason);
    vector_push(&log->misses, note);
    if (list == SEARCH_LOG_REFUSAL)
        vector_push(&log->refusals, note);
    else if (list == SEARCH_LOG_DAMAGE)
        vector_push(&log->damage, note);
    else if (list == SEARCH_LOG_SHORTAGE)
        log->shortage = note;
    pthread_mutex_unlock(&log->lock);
}

char *place_name(const char *root, const char *path)
{
    if (!root)
        return copy_string(path);
    return format_string("%s%s%s", root, ends_with(root, "/") ? "" : "/", path + (*path == '/'));
}

bool search_log_open(struct search_log *log, struct file *file, const char *root, const char *path)
{
    if (file_open(file, root, path))
        return true;
    int cause = errno;
    char *place = place_name(root, path);
    search_log_note(log, file_error_is_shortage(cause) ? SEARCH_LOG_SHORTAGE : SEARCH_LOG_MISS, place,
                    file_problem(cause));
    free(place);
    return false;
}

bool search_log_open_text(struct search_log *log, struct file *file, const char *root, const char *path)
{
    if (!search_log_open(log, file, root, path))
        return false;
    if (needs_recoding(file->bytes)) {
        byte_buffer text = {0};
        collect_stream(recode_stream, file->bytes, SIZE_MAX, &text);
        struct file recoded = {.bytes = bytes_of(&text), .status = file->status};
        file_close(file);
        *file = recoded;
    }
    return true;
}

void search_log_use(struct search_log *log, const char *store_name, const struct file *file)
{
    pthread_mutex_lock(&log->lock);
    vector_push(&log->used, (struct used_file){arena_copy_string(&log->arena, store_name), file});
    pthread_mutex_unlock(&log->lock);
}

void search_log_free(struct search_log *log)
{
    for_each (elf, &log->files)
        elf_close(*elf);
    vector_free(&log->files);
    vector_free(&log->misses);
    vector_free(&log->refusals);
    vector_free(&log->damage);
    vector_free(&log->used);
    arena_free(&log->arena);
}

void file_search_consider(struct file_search *file_search, struct file file, const char *place)
{
    struct elf *elf = elf_open(file, place);
    bool wants_id = file_search->build_id && file_search->build_id->size;
    const char *validate = NULL;
    if (!elf)
        validate = "not an ELF file";
    else if (wants_id && !build_ids_match(file_search->build_id, &elf->build_id))
        validate = "its build id is not the recorded one, so it is another build";
    else if (file_search->validate)
        validate = file_search->validate(file_search, elf);
    if (!validate) {
        file_search->found = elf;
        return;
    }
    bool damaged = elf ? elf->damage != NULL : wants_id;
    enum search_log_list list = file_search->chance_places || !*validate ? SEARCH_LOG_MISS
                                : damaged                                ? SEARCH_LOG_DAMAGE
                                : elf                                    ? SEARCH_LOG_REFUSAL
                                                                         : SEARCH_LOG_MISS;
    search_log_note(file_search->log, list, place,
                    elf && damaged ? elf->damage
                    : *validate    ? validate
                                   : "it adds nothing");
    elf_close(elf);
}

void file_search_at(struct file_search *file_search, const char *root, const char *format, ...)
{
    if (file_search->found)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *path = format_string_list(format, arguments);
    va_end(arguments);
    struct file file;
    if (search_log_open(file_search->log, &file, root, path)) {
        char *place = place_name(root, path);
        file_search_consider(file_search, file, place);
        free(place);
    }
    free(path);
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
    bool by_chance = file_search->chance_places;
    file_search->chance_places = true;
    file_search_under(file_search, file_search->search->options->symfs, "/.debug/.build-id/%.2s/%s/%s", id.text,
                      id.text + 2, name);
    if (file_search->search->perf_cache)
        file_search_at(file_search, NULL, "%s/.build-id/%.2s/%.38s/%s", file_search->search->perf_cache, id.text,
                       id.text + 2, name);
    file_search->chance_places = by_chance;
}

// Few files have these entries, so their absence is not worth a line in the trail.
static void file_search_optional_entry(struct file_search *file_search, const char *store_name, const char *suffix)
{
    if (file_search->found || !file_search->search->store)
        return;
    char *path = format_string("%s/%s%s", file_search->search->store, store_name, suffix);
    if (access(path, F_OK) == 0)
        file_search_at(file_search, file_search->search->store, "%s%s", store_name, suffix);
    free(path);
}

void file_search_linked_original(struct file_search *file_search, const char *store_name)
{
    bool by_chance = file_search->chance_places;
    file_search->chance_places = true;
    file_search_optional_entry(file_search, store_name, STORE_ORIGINAL_SUFFIX);
    file_search->chance_places = by_chance;
}

void file_search_partial_copy(struct file_search *file_search, const char *store_name)
{
    if (file_search->found)
        return;
    file_search->validate = NULL;
    file_search_optional_entry(file_search, store_name, STORE_PARTIAL_SUFFIX);
    if ((file_search->is_partial = file_search->found != NULL))
        file_search->log->partial = file_search->found;
}

void file_search_debuginfod(struct file_search *file_search, enum debuginfod_part part)
{
    if (file_search->found || !file_search->build_id->size || file_search->search->while_recording ||
        !debuginfod_is_wanted())
        return;
    char *path = NULL;
    int descriptor = debuginfod_fetch(&file_search->search->debuginfod, part, file_search->build_id, &path);
    struct file file;
    if (descriptor >= 0 && file_load(&file, descriptor))
        file_search_consider(file_search, file, path);
    else if (descriptor >= 0 && file_error_is_shortage(errno))
        search_log_note(file_search->log, SEARCH_LOG_SHORTAGE, path, file_problem(errno));
    else
        search_log_note(file_search->log, SEARCH_LOG_MISS, "debuginfod", "no server gave it");
    if (descriptor >= 0)
        close(descriptor);
    free(path);
}

struct elf *file_search_finish(struct file_search *file_search, const char *store_name)
{
    if (!file_search->found)
        return NULL;
    char *name = format_string("%s%s", store_name, file_search->is_partial ? STORE_PARTIAL_SUFFIX : "");
    search_log_use(file_search->log, name, &file_search->found->file);
    free(name);
    pthread_mutex_lock(&file_search->log->lock);
    vector_push(&file_search->log->files, file_search->found);
    pthread_mutex_unlock(&file_search->log->lock);
    return file_search->found;
}
