#include "render/sources.h"

#include "analysis/functions.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/lines.h"
#include "base/recode.h"
#include "base/text.h"

// web/viewer/hot_lines.js shows as many lines on each side.
enum { CONTEXT_LINES = 4, TAB_WIDTH = 8, LONGEST_LINE = 240, LARGEST_FILE = 32 << 20 };

static int compare_places(const void *first, const void *second)
{
    const struct source_place *a = first, *b = second;
    return a->path != b->path ? strcmp(a->path, b->path) : COMPARE(a->line, b->line);
}

// Of the frames that are on some sample's stack.
static source_places list_places(const struct profile *profile)
{
    AUTO_FREE struct amount *frames = find_sampled_frames(profile);
    source_places places = {0};
    for_each (frame, &profile->frames) {
        struct amount amount = frames[frame - profile->frames.items];
        if (amount.count)
            vector_push(&places, (struct source_place){profile_text(profile, frame->file), frame->line, amount.weight});
    }
    return places;
}

static bool open_source(struct file *file, const char *path, const string_vector *folders, const char *root)
{
    for_each (folder, folders)
        for (const char *end = path; end; end = strchr(end + 1, '/'))
            if (file_open(file, *folder, end))
                return true;
    return (root && file_open(file, root, path)) || file_open(file, NULL, path);
}

static const char *copy_line(struct sources *sources, struct cursor line)
{
    char text[LONGEST_LINE + TAB_WIDTH];
    size_t length = 0;
    trim_end(&line);
    // It is cut between characters, unless they are not UTF-8.
    for (; cursor_left(&line) && length < LONGEST_LINE + ((*line.next & 0xc0) == 0x80 ? 3 : 0); line.next++) {
        bool is_tab = *line.next == '\t';
        do
            text[length++] = (char)(is_tab ? ' ' : *line.next);
        while (is_tab && length % TAB_WIDTH);
    }
    return arena_format(&sources->arena, "%.*s%s", (int)length, text, cursor_left(&line) ? "…" : "");
}

static void take_lines(struct sources *sources, struct bytes bytes, const struct source_place *place,
                       const struct source_place *end)
{
    struct cursor text = lines_of(bytes), line;
    for (uint64_t number = 1; place < end && next_piece(&text, '\n', &line); number++) {
        if (number + CONTEXT_LINES >= place->line)
            vector_push(&sources->lines, (struct source_line){(uint32_t)number, copy_line(sources, line)});
        while (place < end && number >= (uint64_t)place->line + CONTEXT_LINES)
            place++;
    }
}

// A date in whole seconds has been rounded down, so the rest of its second gets the benefit of the doubt.
static bool is_newer(const struct file *file, const struct timeline *timeline)
{
    uint64_t doubt = timeline->wall_start % NANOSECONDS_PER_SECOND ? 0 : NANOSECONDS_PER_SECOND;
    uint64_t ended = timeline->wall_start + timeline->end - timeline->start;
    return timeline->wall_start && file->status.st_mtime > 0 && nanoseconds_of(file->status.st_mtim) > ended + doubt;
}

// Returns the file's text, which may be in `recoded`. It is empty if the file is too large or is not text.
static struct bytes text_of_file(const struct file *file, byte_buffer *recoded)
{
    struct bytes bytes = file->bytes;
    if (bytes.size == 0 || bytes.size > LARGEST_FILE)
        return (struct bytes){0};
    if (needs_recoding(bytes)) {
        collect_stream(recode_stream, bytes, SIZE_MAX, recoded);
        bytes = bytes_of(recoded);
    }
    return memchr(bytes.data, 0, bytes.size) ? (struct bytes){0} : bytes;
}

// The places are of one file. Returns false if that is not text.
static bool add_source(struct sources *sources, const struct profile *profile, const struct file *file,
                       const struct source_place *first, const struct source_place *end)
{
    AUTO_FREE byte_buffer recoded = {0};
    struct bytes bytes = text_of_file(file, &recoded);
    if (!bytes.size)
        return false;
    size_t before = sources->lines.count;
    take_lines(sources, bytes, first, end);
    vector_push(&sources->list, (struct source_file){first->path, is_newer(file, &profile->timeline), before,
                                                     sources->lines.count - before});
    return true;
}

bool source_read_whole(text_buffer *text, bool *is_changed, const struct profile *profile, const char *path,
                       const string_vector *folders, const char *root)
{
    struct file file;
    if (!open_source(&file, path, folders, root))
        return false;
    AUTO_FREE byte_buffer recoded = {0};
    struct bytes bytes = text_of_file(&file, &recoded);
    if (bytes.size)
        text_append(text, (const char *)bytes.data, bytes.size);
    *is_changed = is_newer(&file, &profile->timeline);
    file_close(&file);
    return bytes.size > 0;
}

void sources_read_at(struct sources *sources, const struct profile *profile, source_places *places,
                     const string_vector *folders, const char *root)
{
    *sources = (struct sources){0};
    vector_keep_if(place, places, *place->path && place->line);
    vector_sort(places, compare_places);
    uint64_t worst_weight = 0;
    for (size_t first = 0, end = 0; first < places->count; first = end) {
        const char *path = places->items[first].path;
        uint64_t weight = 0;
        for (; end < places->count && places->items[end].path == path; end++)
            weight += places->items[end].weight;
        struct file file;
        bool found = open_source(&file, path, folders, root);
        bool added = found && add_source(sources, profile, &file, places->items + first, places->items + end);
        if (found)
            file_close(&file);
        if (!added && (sources->missing_count++ == 0 || weight > worst_weight)) {
            sources->worst_missing = path;
            worst_weight = weight;
        }
    }
}

void sources_read(struct sources *sources, const struct profile *profile, const string_vector *folders,
                  const char *root)
{
    AUTO_FREE source_places places = list_places(profile);
    sources_read_at(sources, profile, &places, folders, root);
}

static int compare_numbers(const void *number, const void *line)
{
    return COMPARE(*(const uint32_t *)number, ((const struct source_line *)line)->number);
}

const struct source_file *sources_file(const struct sources *sources, const char *path)
{
    return sources->list.count
               ? bsearch(&path, sources->list.items, sources->list.count, sizeof *sources->list.items, compare_strings)
               : NULL;
}

const char *sources_line(const struct sources *sources, const char *path, uint32_t number)
{
    const struct source_file *file = sources_file(sources, path);
    const struct source_line *line =
        file && file->line_count
            ? bsearch(&number, sources->lines.items + file->first_line, file->line_count, sizeof *line, compare_numbers)
            : NULL;
    return line ? line->text : NULL;
}

void sources_free(struct sources *sources)
{
    vector_free(&sources->list);
    vector_free(&sources->lines);
    arena_free(&sources->arena);
}
