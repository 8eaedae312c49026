#include "symbols/search_log.h"

#include "base/byte_buffer.h"
#include "base/recode.h"
#include "base/text.h"

#include <errno.h>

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

char *search_log_place(const char *root, const char *path)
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
    AUTO_FREE char *place = search_log_place(root, path);
    search_log_note(log, file_error_is_shortage(cause) ? SEARCH_LOG_SHORTAGE : SEARCH_LOG_MISS, place,
                    file_problem(cause));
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

void search_log_use(struct search_log *log, const char *entry_name, const struct file *file)
{
    pthread_mutex_lock(&log->lock);
    vector_push(&log->used, (struct used_file){arena_copy_string(&log->arena, entry_name), file});
    pthread_mutex_unlock(&log->lock);
}

void search_log_keep(struct search_log *log, struct elf *elf, bool is_partial)
{
    pthread_mutex_lock(&log->lock);
    vector_push(&log->files, elf);
    log->partial = is_partial ? elf : log->partial;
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
