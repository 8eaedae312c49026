#include "object/dwarf/enclosing.h"

void dwarf_enclosing_entries(struct dwarf_place place, number_vector *offsets)
{
    struct dwarf_unit *unit = place.unit;
    const uint8_t *section = unit->dwarf->sections.info.data;
    offsets->count = 0;
    for (struct cursor cursor = unit->entries;
         cursor_left(&cursor) && (uint64_t)(cursor.next - section) < place.offset;) {
        uint64_t offset = (uint64_t)(cursor.next - section);
        bool is_root = cursor.next == unit->entries.next;
        const struct abbreviation *abbreviation = dwarf_read_code(unit->table, &cursor);
        if (!abbreviation) {
            offsets->count -= offsets->count > 0;
            continue;
        }
        struct dwarf_entry entry;
        dwarf_read_attributes(unit->table, abbreviation, &cursor, &entry);
        uint64_t sibling = dwarf_reference(unit, dwarf_field(&entry, FIELD_SIBLING)).offset,
                 here = (uint64_t)(cursor.next - section);
        if (sibling >= here && sibling <= place.offset)
            cursor_skip(&cursor, sibling - here);
        else if (abbreviation->has_children && !is_root)
            vector_push(offsets, offset);
    }
}
