#include "symbols/search.h"

#include "base/byte_buffer.h"
#include "base/recode.h"
#include "base/text.h"
#include "symbols/store.h"

#include <errno.h>
#include <unistd.h>

void trail_note(struct trail *trail, enum trail_list list, const char *place, const char *reason)
{
    pthread_mutex_lock(&trail->lock);
    const char *note = arena_format(&trail->arena, "%s: %s", place, reason);
    vector_push(&trail->misses, note);
    if (list == TRAIL_REFUSAL)
        vector_push(&trail->refusals, note);
    else if (list == TRAIL_DAMAGE)
        vector_push(&trail->damage, note);
    else if (list == TRAIL_SHORTAGE)
        trail->shortage = note;
    pthread_mutex_unlock(&trail->lock);
}

char *place_name(const char *root, const char *path)
{
    if (!root)
        return copy_string(path);
    return format_string("%s%s%s", root, ends_with(root, "/") ? "" : "/", path + (*path == '/'));
}

bool trail_open(struct trail *trail, struct file *file, const char *root, const char *path)
{
    if (file_open(file, root, path))
        return true;
    int cause = errno;
    char *place = place_name(root, path);
    trail_note(trail, file_error_is_shortage(cause) ? TRAIL_SHORTAGE : TRAIL_MISS, place, file_problem(cause));
    free(place);
    return false;
}

bool trail_open_text(struct trail *trail, struct file *file, const char *root, const char *path)
{
    if (!trail_open(trail, file, root, path))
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

void trail_use(struct trail *trail, const char *store_name, const struct file *file)
{
    pthread_mutex_lock(&trail->lock);
    vector_push(&trail->used, (struct used_file){arena_copy_string(&trail->arena, store_name), file});
    pthread_mutex_unlock(&trail->lock);
}

void trail_free(struct trail *trail)
{
    for_each (elf, &trail->files)
        elf_close(*elf);
    vector_free(&trail->files);
    vector_free(&trail->misses);
    vector_free(&trail->refusals);
    vector_free(&trail->damage);
    vector_free(&trail->used);
    arena_free(&trail->arena);
}

void hunt_consider(struct hunt *hunt, struct file file, const char *place)
{
    struct elf *elf = elf_open(file, place);
    bool wants_id = hunt->build_id && hunt->build_id->size;
    const char *objection = NULL;
    if (!elf)
        objection = "not an ELF file";
    else if (wants_id && !build_ids_match(hunt->build_id, &elf->build_id))
        objection = "its build id is not the recorded one, so it is another build";
    else if (hunt->objection)
        objection = hunt->objection(hunt, elf);
    if (!objection) {
        hunt->found = elf;
        return;
    }
    bool damaged = elf ? elf->damage != NULL : wants_id;
    enum trail_list list = hunt->chance_places || !*objection ? TRAIL_MISS
                           : damaged                          ? TRAIL_DAMAGE
                           : elf                              ? TRAIL_REFUSAL
                                                              : TRAIL_MISS;
    trail_note(hunt->trail, list, place, elf && damaged ? elf->damage : *objection ? objection : "it adds nothing");
    elf_close(elf);
}

void hunt_at(struct hunt *hunt, const char *root, const char *format, ...)
{
    if (hunt->found)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *path = format_string_list(format, arguments);
    va_end(arguments);
    struct file file;
    if (trail_open(hunt->trail, &file, root, path)) {
        char *place = place_name(root, path);
        hunt_consider(hunt, file, place);
        free(place);
    }
    free(path);
}

void hunt_by_build_id(struct hunt *hunt, const char *suffix)
{
    if (!hunt->build_id->size)
        return;
    struct build_id_text id = build_id_hex(hunt->build_id);
    const struct search_options *options = hunt->search->options;
    for_each (directory, &options->debug_directories)
        hunt_at(hunt, NULL, "%s/.build-id/%.2s/%s%s", *directory, id.text, id.text + 2, suffix);
    hunt_under(hunt, options->symfs, "/usr/lib/debug/.build-id/%.2s/%s%s", id.text, id.text + 2, suffix);
    hunt_at(hunt, NULL, "/usr/lib/debug/.build-id/%.2s/%s%s", id.text, id.text + 2, suffix);
}

void hunt_in_perf_cache(struct hunt *hunt, const char *name)
{
    if (!hunt->build_id->size)
        return;
    struct build_id_text id = build_id_hex(hunt->build_id);
    // The cache's files are hard links, which change when the original is overwritten.
    bool by_chance = hunt->chance_places;
    hunt->chance_places = true;
    hunt_under(hunt, hunt->search->options->symfs, "/.debug/.build-id/%.2s/%s/%s", id.text, id.text + 2, name);
    if (hunt->search->perf_cache)
        hunt_at(hunt, NULL, "%s/.build-id/%.2s/%.38s/%s", hunt->search->perf_cache, id.text, id.text + 2, name);
    hunt->chance_places = by_chance;
}

// Few files have these entries, so their absence is not worth a line in the trail.
static void hunt_optional_entry(struct hunt *hunt, const char *store_name, const char *suffix)
{
    if (hunt->found || !hunt->search->store)
        return;
    char *path = format_string("%s/%s%s", hunt->search->store, store_name, suffix);
    if (access(path, F_OK) == 0)
        hunt_at(hunt, hunt->search->store, "%s%s", store_name, suffix);
    free(path);
}

void hunt_linked_original(struct hunt *hunt, const char *store_name)
{
    bool by_chance = hunt->chance_places;
    hunt->chance_places = true;
    hunt_optional_entry(hunt, store_name, STORE_ORIGINAL_SUFFIX);
    hunt->chance_places = by_chance;
}

void hunt_partial_copy(struct hunt *hunt, const char *store_name)
{
    if (hunt->found)
        return;
    hunt->objection = NULL;
    hunt_optional_entry(hunt, store_name, STORE_PARTIAL_SUFFIX);
    if ((hunt->is_partial = hunt->found != NULL))
        hunt->trail->partial = hunt->found;
}

void hunt_debuginfod(struct hunt *hunt, enum debuginfod_part part)
{
    if (hunt->found || !hunt->build_id->size || hunt->search->while_recording || !debuginfod_is_wanted())
        return;
    char *path = NULL;
    int descriptor = debuginfod_fetch(&hunt->search->debuginfod, part, hunt->build_id, &path);
    struct file file;
    if (descriptor >= 0 && file_load(&file, descriptor))
        hunt_consider(hunt, file, path);
    else if (descriptor >= 0 && file_error_is_shortage(errno))
        trail_note(hunt->trail, TRAIL_SHORTAGE, path, file_problem(errno));
    else
        trail_note(hunt->trail, TRAIL_MISS, "debuginfod", "no server gave it");
    if (descriptor >= 0)
        close(descriptor);
    free(path);
}

struct elf *hunt_finish(struct hunt *hunt, const char *store_name)
{
    if (!hunt->found)
        return NULL;
    char *name = format_string("%s%s", store_name, hunt->is_partial ? STORE_PARTIAL_SUFFIX : "");
    trail_use(hunt->trail, name, &hunt->found->file);
    free(name);
    pthread_mutex_lock(&hunt->trail->lock);
    vector_push(&hunt->trail->files, hunt->found);
    pthread_mutex_unlock(&hunt->trail->lock);
    return hunt->found;
}
