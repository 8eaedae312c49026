#include "formats/ctf/bare_maps.h"

#include "base/text.h"
#include "object/elf.h"
#include "process/tasks.h"

enum { PAGE = 4096, MOST_ASSUMED_SIZE = 1 << 28, MOST_SPECIAL_SIZE = 1 << 16 };

// A segment of code, in whole pages.
struct code_pages {
    uint64_t address, offset, size;
};

struct mapped_code {
    VECTOR(struct code_pages) segments;
    bool was_read, is_fixed; // it is loaded at its own addresses
    uint32_t pid;            // the process of the last mapping, whose load bias follows
    uint64_t bias;
};

static void read_segments(struct mapped_code *code, const char *symfs, const char *path)
{
    struct file file;
    code->was_read = true;
    if (*path != '/' || (!(symfs && file_open(&file, symfs, path)) && !file_open(&file, NULL, path)))
        return;
    struct elf *elf = elf_open(file, path);
    if (!elf)
        return;
    code->is_fixed = elf->type == ET_EXEC;
    for (const struct elf_segment *segment = elf->segments; segment < elf->segments + elf->segment_count; segment++) {
        uint64_t slack = segment->offset % PAGE;
        if (segment->type == PT_LOAD && segment->flags & PF_X)
            vector_push(&code->segments, (struct code_pages){segment->address - slack, segment->offset - slack,
                                                             (slack + segment->file_size + PAGE - 1) / PAGE * PAGE});
    }
    elf_close(elf);
}

static bool place_in_segment(const struct mapped_code *code, struct bare_map *map)
{
    for_each (segment, &code->segments) {
        uint64_t inside = map->start - code->bias - segment->address;
        if (inside < segment->size) {
            map->offset = segment->offset + inside;
            map->size = segment->size - inside;
            return true;
        }
    }
    return false;
}

// A file's lowest mapping is of its first code. Those that fit above it belong to the same image.
static bool place_in_file(struct mapped_code *code, struct bare_map *map)
{
    if ((code->is_fixed || code->pid == map->pid) && place_in_segment(code, map))
        return true;
    if (code->is_fixed || !code->segments.count)
        return false;
    code->pid = map->pid;
    code->bias = map->start - code->segments.items[0].address;
    return place_in_segment(code, map);
}

static int compare_maps(const void *first, const void *second)
{
    const struct bare_map *a = first, *b = second;
    if (a->pid != b->pid || a->start != b->start)
        return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->start, b->start);
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->path, b->path);
}

void bare_maps_complete(bare_maps *maps, const struct string_table *paths, const char *symfs)
{
    AUTO_FREE struct mapped_code *files = allocate(string_count(paths), sizeof *files);
    vector_sort(maps, compare_maps);
    size_t next = 0;
    for_each (map, maps) {
        const char *path = string_at(paths, map->path);
        while (next < maps->count && (maps->items + next <= map ||
                                      (maps->items[next].pid == map->pid && maps->items[next].start == map->start)))
            next++;
        if (!files[map->path].was_read && map->pid != KERNEL_PID)
            read_segments(&files[map->path], symfs, path);
        if (place_in_file(&files[map->path], map))
            continue;
        uint64_t end = next < maps->count && maps->items[next].pid == map->pid ? maps->items[next].start : UINT64_MAX;
        map->size =
            MIN(end - map->start, *path == '[' && map->pid != KERNEL_PID ? MOST_SPECIAL_SIZE : MOST_ASSUMED_SIZE);
        map->offset = starts_with(path, KERNEL_NAME) ? map->start : 0;
        // V8 maps part of its own program once more, and there is no telling which. Only a JIT map can name that.
        map->path = files[map->path].is_fixed ? 0 : map->path;
    }
    for (size_t i = 0; i < string_count(paths); i++)
        vector_free(&files[i].segments);
}
