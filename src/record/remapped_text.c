#include "record/remapped_text.h"

#include "base/system.h"
#include "object/elf.h"

#include <unistd.h>

enum { COMPARED_SIZE = 4096 };

// Finds what the process adds to the file's addresses, if the neighbour maps this segment. Two can share a page.
static bool find_bias(const struct elf *elf, const struct mapping *neighbour, uint64_t page, size_t index,
                      uint64_t *bias)
{
    const struct elf_segment *segment = &elf->segments[index];
    *bias = neighbour->start - neighbour->offset + segment->offset - segment->address;
    return segment->type == PT_LOAD && neighbour->offset >= segment->offset / page * page &&
           neighbour->offset < segment->offset + segment->file_size;
}

static bool holds_code(uint32_t pid, const struct elf *elf, uint64_t bias, uint64_t page, struct mapping *mapping)
{
    for (const struct elf_segment *code = elf->segments; code < elf->segments + elf->segment_count; code++) {
        uint64_t start = MAX(mapping->start, bias + code->address),
                 end = MIN(mapping->end, bias + code->address + code->file_size);
        if (code->type != PT_LOAD || !(code->flags & PF_X) || start >= end)
            continue;
        struct bytes expected = bytes_slice(elf_bytes_at(elf, start - bias), 0, MIN(end - start, COMPARED_SIZE));
        AUTO_FREE byte_buffer found = {0};
        read_process_memory(&found, pid, start, expected.size);
        if (!expected.size || found.count != expected.size || memcmp(found.items, expected.data, found.count) != 0)
            continue;
        mapping->start = start / page * page;
        mapping->end = (end + page - 1) / page * page;
        mapping->offset = mapping->start - bias - code->address + code->offset;
        return true;
    }
    return false;
}

bool remapped_text_find(uint32_t pid, const char *path, const struct mapping *neighbour, struct mapping *mapping)
{
    AUTO_FREE char *root = format_string("/proc/%u/root", pid);
    struct file file;
    struct elf *elf = file_open(&file, root, path) ? elf_open(file, path) : NULL;
    uint64_t page = (uint64_t)getpagesize(), bias;
    bool is_found = false;
    for (size_t i = 0; elf && i < elf->segment_count && !is_found; i++)
        is_found = find_bias(elf, neighbour, page, i, &bias) && holds_code(pid, elf, bias, page, mapping);
    elf_close(elf);
    return is_found;
}
