#include "object/dwarf/unit.h"

#include <stdio.h>

struct dwarf_sections dwarf_sections_of(struct elf *elf, const char *suffix)
{
    struct dwarf_sections sections;
    const struct {
        const char *name;
        struct bytes *data;
    } wanted[] = {
        {"info", &sections.info},
        {"abbrev", &sections.abbreviations},
        {"str", &sections.strings},
        {"line_str", &sections.line_strings},
        {"str_offsets", &sections.string_offsets},
        {"addr", &sections.addresses},
        {"ranges", &sections.ranges},
        {"rnglists", &sections.range_lists},
    };
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        char name[32];
        snprintf(name, sizeof name, ".debug_%s%s", wanted[i].name, suffix);
        *wanted[i].data = elf_named_data(elf, name);
    }
    return sections;
}

void dwarf_note_damage(const struct dwarf *dwarf)
{
    elf_note_damage(dwarf->elf, "its debug info is damaged");
}

static struct abbreviation_table *share_table(struct dwarf *dwarf, uint64_t offset, struct dwarf_format format)
{
    struct abbreviation_key key = {offset, (uint64_t)format.version << 16 | (uint64_t)format.offset_size << 8 |
                                               format.address_size};
    struct shared_abbreviations *entry = table_entry(&dwarf->tables, &key);
    if (!entry->table) {
        entry->table = allocate(1, sizeof *entry->table);
        *entry->table = (struct abbreviation_table){.offset = offset, .format = format};
    }
    return entry->table;
}

static bool read_unit_header(struct dwarf *dwarf, struct cursor *section, struct dwarf_unit *unit)
{
    *unit = (struct dwarf_unit){.offset = (uint64_t)(section->next - dwarf->sections.info.data), .dwarf = dwarf};
    struct dwarf_format *format = &unit->format;
    struct cursor header = dwarf_read_contribution(section, format);
    format->version = read_u16(&header);
    unit->type = format->version >= 5 ? read_u8(&header) : DW_UT_compile;
    format->address_size = format->version >= 5 ? read_u8(&header) : 0;
    uint64_t table_offset = read_sized(&header, format->offset_size);
    format->address_size = format->version >= 5 ? format->address_size : read_u8(&header);
    if (unit->type == DW_UT_skeleton || unit->type == DW_UT_split_compile)
        unit->split_id = read_u64(&header);
    else if (unit->type == DW_UT_type || unit->type == DW_UT_split_type)
        cursor_skip(&header, 8U + format->offset_size);
    if (header.failed || format->version < 2 || format->version > 5 ||
        (format->address_size != 4 && format->address_size != 8))
        return false;
    unit->entries = header;
    unit->table = share_table(dwarf, table_offset, *format);
    return true;
}

struct dwarf *dwarf_open(struct elf *elf, struct dwarf_sections sections)
{
    struct dwarf *dwarf = allocate(1, sizeof *dwarf);
    dwarf->elf = elf;
    dwarf->sections = sections;
    for (struct cursor section = cursor_over(sections.info, elf->swap); cursor_left(&section);) {
        struct dwarf_unit unit;
        if (read_unit_header(dwarf, &section, &unit))
            vector_push(&dwarf->units, unit);
        else
            dwarf_note_damage(dwarf);
    }
    return dwarf;
}

void dwarf_close(struct dwarf *dwarf)
{
    if (!dwarf)
        return;
    for_each (entry, &dwarf->tables) {
        abbreviation_table_free(entry->table);
        free(entry->table);
    }
    table_free(&dwarf->tables);
    vector_free(&dwarf->units);
    free(dwarf);
}

static uint32_t read_entry(const struct dwarf_unit *unit, struct cursor cursor, struct dwarf_entry *entry)
{
    const struct abbreviation *abbreviation = dwarf_read_code(unit->table, &cursor);
    if (abbreviation)
        dwarf_read_attributes(unit->table, abbreviation, &cursor, entry);
    if (abbreviation && !cursor.failed)
        return abbreviation->tag;
    dwarf_note_damage(unit->dwarf);
    entry->fields = 0;
    return 0;
}

static void take_bases(struct dwarf_unit *unit, const struct dwarf_entry *root)
{
    unit->string_offsets_base = dwarf_field(root, FIELD_STRING_OFFSETS_BASE).number;
    unit->address_base = dwarf_field(root, FIELD_ADDRESS_BASE).number;
    unit->range_lists_base = dwarf_field(root, FIELD_RANGE_LISTS_BASE).number;
    unit->split_ranges_base = dwarf_field(root, FIELD_SPLIT_RANGES_BASE).number;
    unit->split_id |= dwarf_field(root, FIELD_SPLIT_ID).number;
    if (!unit->skeleton) {
        dwarf_address(unit, dwarf_field(root, FIELD_LOW_PC), &unit->base_address);
        return;
    }
    unit->base_address = unit->skeleton->base_address;
    if (unit->format.version >= 5) { // a split unit's tables start right after their headers
        unit->string_offsets_base = unit->format.offset_size == 4 ? 8 : 16;
        unit->range_lists_base = unit->string_offsets_base + 4;
    }
}

void dwarf_unit_load(struct dwarf_unit *unit)
{
    if (!once_begin(&unit->loaded))
        return;
    abbreviation_table_load(unit->table, unit->dwarf->sections.abbreviations, &unit->dwarf->table_item_count);
    struct dwarf_entry root;
    unit->tag = read_entry(unit, unit->entries, &root);
    take_bases(unit, &root);
    uint64_t language = dwarf_field(&root, FIELD_LANGUAGE).number;
    unit->is_cxx = language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
                   language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
    once_end(&unit->loaded);
}

struct dwarf_unit *dwarf_unit_at(const struct dwarf *dwarf, uint64_t offset)
{
    size_t count = dwarf ? count_up_to(dwarf->units.items, dwarf->units.count, sizeof *dwarf->units.items, offset) : 0;
    struct dwarf_unit *unit = count ? &dwarf->units.items[count - 1] : NULL;
    return unit && offset < (uint64_t)(unit->entries.end - dwarf->sections.info.data) ? unit : NULL;
}

uint32_t dwarf_read_root(struct dwarf_unit *unit, struct dwarf_entry *entry)
{
    dwarf_unit_load(unit);
    return read_entry(unit, unit->entries, entry);
}

uint32_t dwarf_read_entry_at(struct dwarf_place place, struct dwarf_entry *entry)
{
    const struct dwarf *dwarf = place.unit->dwarf;
    dwarf_unit_load(place.unit);
    return read_entry(place.unit, cursor_at(dwarf->sections.info, place.offset, dwarf->elf->swap), entry);
}

const char *dwarf_string(const struct dwarf_unit *unit, struct dwarf_value value)
{
    const struct dwarf *dwarf = unit->dwarf;
    switch (value.form) {
    case DW_FORM_string:
        return value.string;
    case DW_FORM_strp:
        return string_in(dwarf->sections.strings, value.number);
    case DW_FORM_line_strp:
        return string_in(dwarf->sections.line_strings, value.number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return dwarf->supplement ? string_in(dwarf->supplement->sections.strings, value.number) : NULL;
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index: {
        uint64_t place = unit->string_offsets_base + value.number * unit->format.offset_size;
        struct cursor entry = cursor_at(dwarf->sections.string_offsets, place, dwarf->elf->swap);
        uint64_t offset = read_sized(&entry, unit->format.offset_size);
        return entry.failed ? NULL : string_in(dwarf->sections.strings, offset);
    }
    default:
        return NULL;
    }
}

uint64_t dwarf_indexed_address(const struct dwarf_unit *unit, uint64_t index)
{
    const struct dwarf_unit *owner = unit->skeleton ? unit->skeleton : unit;
    return dwarf_array_entry(owner->dwarf->sections.addresses, owner->address_base, index, owner->format.address_size,
                             owner->dwarf->elf->swap);
}

bool dwarf_address(const struct dwarf_unit *unit, struct dwarf_value value, uint64_t *address)
{
    bool indexed = value.form == DW_FORM_addrx || value.form == DW_FORM_GNU_addr_index ||
                   (value.form >= DW_FORM_addrx1 && value.form <= DW_FORM_addrx4);
    if (indexed || value.form == DW_FORM_addr)
        *address = indexed ? dwarf_indexed_address(unit, value.number) : value.number;
    return indexed || value.form == DW_FORM_addr;
}

struct dwarf_place dwarf_reference(struct dwarf_unit *unit, struct dwarf_value value)
{
    if (value.form >= DW_FORM_ref1 && value.form <= DW_FORM_ref_udata)
        return (struct dwarf_place){unit, unit->offset + value.number};
    if (value.form == DW_FORM_ref_addr)
        return (struct dwarf_place){dwarf_unit_at(unit->dwarf, value.number), value.number};
    if (value.form == DW_FORM_GNU_ref_alt || value.form == DW_FORM_ref_sup4 || value.form == DW_FORM_ref_sup8)
        return (struct dwarf_place){dwarf_unit_at(unit->dwarf->supplement, value.number), value.number};
    return (struct dwarf_place){0};
}
