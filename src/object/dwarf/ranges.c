#include "object/dwarf/ranges.h"

static void add_range(const struct dwarf_unit *unit, range_vector *ranges, uint64_t start, uint64_t end)
{
    if (start < end && start >= (unit->skeleton ? unit->skeleton : unit)->dwarf->elf->code_start)
        vector_push(ranges, (struct address_range){start, end});
}

// Up to DWARF 4.
static bool read_range_pairs(const struct dwarf_unit *unit, uint64_t offset, range_vector *ranges)
{
    const struct dwarf *dwarf = (unit->skeleton ? unit->skeleton : unit)->dwarf;
    offset += unit->skeleton ? unit->skeleton->split_ranges_base : 0;
    struct cursor list = cursor_at(dwarf->sections.ranges, offset, dwarf->elf->swap);
    uint64_t base = unit->base_address, selects_base = unit->format.address_size == 8 ? UINT64_MAX : UINT32_MAX;
    for (;;) {
        uint64_t start = read_sized(&list, unit->format.address_size),
                 end = read_sized(&list, unit->format.address_size);
        if (!start && !end)
            return !list.failed;
        if (start == selects_base)
            base = end;
        else
            add_range(unit, ranges, base + start, base + end);
    }
}

static bool read_range_list(const struct dwarf_unit *unit, struct dwarf_value value, range_vector *ranges)
{
    const struct dwarf *dwarf = unit->dwarf;
    uint64_t offset = value.number, base = unit->base_address;
    if (value.form == DW_FORM_rnglistx)
        offset = unit->range_lists_base + dwarf_array_entry(dwarf->sections.range_lists, unit->range_lists_base,
                                                            value.number, unit->format.offset_size, dwarf->elf->swap);
    struct cursor list = cursor_at(dwarf->sections.range_lists, offset, dwarf->elf->swap);
    for (uint8_t kind; (kind = read_u8(&list)) != DW_RLE_end_of_list;) {
        if (kind > DW_RLE_start_length)
            return false;
        uint64_t start = kind <= DW_RLE_startx_length ? dwarf_indexed_address(unit, read_uleb(&list))
                         : kind == DW_RLE_offset_pair ? base + read_uleb(&list)
                                                      : read_sized(&list, unit->format.address_size);
        if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address)
            base = start;
        else if (kind == DW_RLE_startx_endx)
            add_range(unit, ranges, start, dwarf_indexed_address(unit, read_uleb(&list)));
        else if (kind == DW_RLE_start_end)
            add_range(unit, ranges, start, read_sized(&list, unit->format.address_size));
        else
            add_range(unit, ranges, start, (kind == DW_RLE_offset_pair ? base : start) + read_uleb(&list));
    }
    return !list.failed;
}

void dwarf_entry_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, range_vector *ranges)
{
    ranges->count = 0;
    struct dwarf_value list = dwarf_field(entry, FIELD_RANGES), high = dwarf_field(entry, FIELD_HIGH_PC);
    uint64_t start, end;
    if (list.form) {
        if (!(unit->format.version >= 5 ? read_range_list(unit, list, ranges)
                                        : read_range_pairs(unit, list.number, ranges)))
            dwarf_note_damage(unit->dwarf);
    } else if (high.form && dwarf_address(unit, dwarf_field(entry, FIELD_LOW_PC), &start)) {
        add_range(unit, ranges, start, dwarf_address(unit, high, &end) ? end : start + high.number);
    }
}

struct unit_search {
    const uint64_t *addresses;
    size_t count, found;
    uint32_t *units;
};

static void claim(struct unit_search *search, const range_vector *ranges, uint32_t unit)
{
    for_each (range, ranges) {
        size_t i = count_below(search->addresses, search->count, sizeof(uint64_t), range->start);
        for (; i < search->count && search->addresses[i] < range->end; i++) {
            search->found += search->units[i] == NONE;
            search->units[i] = MIN(search->units[i], unit);
        }
    }
}

// Returns the unit that the next set in .debug_aranges is for, or NULL.
static struct dwarf_unit *read_range_set(const struct dwarf *dwarf, struct cursor *section, range_vector *ranges)
{
    const uint8_t *start = section->next;
    struct dwarf_format format;
    struct cursor set = dwarf_read_contribution(section, &format);
    cursor_skip(&set, 2); // version
    struct dwarf_unit *unit = dwarf_unit_at(dwarf, read_sized(&set, format.offset_size));
    size_t size = read_u8(&set);
    cursor_skip(&set, 1); // segment size
    if (set.failed || !unit || size != unit->format.address_size)
        return NULL;
    cursor_skip(&set, -(size_t)(set.next - start) % (2 * size));
    for (ranges->count = 0; cursor_left(&set);) {
        uint64_t address = read_sized(&set, size);
        add_range(unit, ranges, address, address + read_sized(&set, size));
    }
    return unit;
}

// .debug_aranges saves reading the units, but clang writes none, so a binary may have it for only some.
void dwarf_find_units(struct dwarf *dwarf, const uint64_t *addresses, size_t count, uint32_t *units)
{
    memset(units, 0xff, count * sizeof *units);
    struct unit_search search = {.addresses = addresses, .count = count, .units = units};
    AUTO_FREE bool *listed = allocate(dwarf->units.count, sizeof(bool));
    AUTO_FREE range_vector ranges = {0};
    struct cursor section = cursor_over(elf_named_data(dwarf->elf, ".debug_aranges"), dwarf->elf->swap);
    while (cursor_left(&section)) {
        const struct dwarf_unit *unit = read_range_set(dwarf, &section, &ranges);
        if (unit) {
            listed[unit - dwarf->units.items] = true;
            claim(&search, &ranges, (uint32_t)(unit - dwarf->units.items));
        }
    }
    for (uint32_t i = 0; i < dwarf->units.count && search.found < count; i++) {
        struct dwarf_unit *unit = &dwarf->units.items[i];
        struct dwarf_entry root;
        if (listed[i] || (unit->type != DW_UT_compile && unit->type != DW_UT_skeleton) || !dwarf_read_root(unit, &root))
            continue;
        dwarf_entry_ranges(unit, &root, &ranges);
        claim(&search, &ranges, i);
    }
}
