#include "object/dwarf/split.h"

// Narrows a package's sections to one unit's share of them.
static bool select_from_package(struct cursor index, uint64_t id, struct dwarf_sections *sections)
{
    bool is_gnu = read_u32(&index) == 2;
    uint64_t columns = read_u32(&index), rows = read_u32(&index), slots = read_u32(&index), row = 0;
    struct bytes ids = read_array(&index, slots, 8), slot_rows = read_array(&index, slots, 4);
    struct bytes kinds = read_array(&index, columns, 4);
    struct bytes offsets = read_array(&index, rows * columns, 4), sizes = read_array(&index, rows * columns, 4);
    for (uint64_t probe = 0, slot = id; probe < slots && !index.failed; probe++, slot += (id >> 32) | 1) {
        uint64_t candidate = dwarf_array_entry(slot_rows, 0, slot & (slots - 1), 4, index.swap);
        if (!candidate || dwarf_array_entry(ids, 0, slot & (slots - 1), 8, index.swap) == id) {
            row = candidate;
            break;
        }
    }
    for (uint64_t column = 0; row && column < columns; column++) {
        uint64_t kind = dwarf_array_entry(kinds, 0, column, 4, index.swap), cell = (row - 1) * columns + column;
        struct bytes *section = kind == DW_SECT_INFO                  ? &sections->info
                                : kind == DW_SECT_ABBREV              ? &sections->abbreviations
                                : kind == DW_SECT_STR_OFFSETS         ? &sections->string_offsets
                                : kind == DW_SECT_RNGLISTS && !is_gnu ? &sections->range_lists
                                                                      : NULL;
        if (section)
            *section = bytes_slice(*section, dwarf_array_entry(offsets, 0, cell, 4, index.swap),
                                   dwarf_array_entry(sizes, 0, cell, 4, index.swap));
    }
    return row != 0;
}

struct dwarf_unit *dwarf_open_split_unit(struct elf *file, const struct dwarf_unit *skeleton)
{
    struct dwarf_sections sections = dwarf_sections_of(file, ".dwo");
    struct bytes index = elf_named_data(file, ".debug_cu_index");
    if (index.size && !select_from_package(cursor_over(index, file->swap), skeleton->split_id, &sections))
        return NULL;
    struct dwarf *dwarf = dwarf_open(file, sections);
    for_each (unit, &dwarf->units)
        unit->skeleton = skeleton;
    for_each (unit, &dwarf->units) {
        dwarf_unit_load(unit);
        if (unit->tag == DW_TAG_compile_unit && unit->split_id == skeleton->split_id)
            return unit;
    }
    dwarf_close(dwarf);
    return NULL;
}
