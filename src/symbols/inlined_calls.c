#include "symbols/inlined_calls.h"

#include "object/dwarf/ranges.h"
#include "object/dwarf/scopes.h"
#include "symbols/demangle.h"

struct chosen_origin {
    struct dwarf_place place;
    uint32_t number;
};

static const char *name_at(struct dwarf_place place)
{
    struct dwarf_names names = dwarf_names_of(place);
    return is_mangled(names.linkage_name) || !names.name ? names.linkage_name : names.name;
}

static void visit_unit(struct dwarf_unit *unit, struct inlined_call_visitor visitor)
{
    AUTO_FREE_TABLE TABLE(struct chosen_origin) origins = {0};
    AUTO_FREE range_vector ranges = {0};
    struct dwarf_place caller = {0};
    dwarf_unit_load(unit);
    for (struct cursor cursor = unit->entries; cursor_left(&cursor);) {
        struct dwarf_place here = {unit, (uint64_t)(cursor.next - unit->dwarf->sections.info.data)};
        const struct abbreviation *abbreviation = dwarf_read_code(unit->table, &cursor);
        if (!abbreviation)
            continue;
        caller = abbreviation->tag == DW_TAG_subprogram ? here : caller;
        if (abbreviation->tag != DW_TAG_inlined_subroutine && abbreviation->size != VARIABLE_SIZE) {
            cursor_skip(&cursor, (uint64_t)abbreviation->size);
            continue;
        }
        struct dwarf_entry entry;
        dwarf_read_attributes(unit->table, abbreviation, &cursor, &entry);
        if (abbreviation->tag != DW_TAG_inlined_subroutine || cursor.failed)
            continue;
        struct dwarf_place place = dwarf_reference(unit, dwarf_field(&entry, FIELD_ORIGIN));
        size_t known = origins.count;
        struct chosen_origin *origin = table_entry(&origins, &place);
        if (origins.count > known) {
            const char *name = name_at(place);
            origin->number = name ? visitor.choose(visitor.context, name) : NONE;
        }
        if (origin->number == NONE)
            continue;
        dwarf_entry_ranges(unit, &entry, &ranges);
        if (ranges.count)
            visitor.visit(visitor.context, origin->number, name_at(caller));
    }
}

void binary_visit_inlined_calls(struct binary *binary, struct inlined_call_visitor visitor)
{
    if (!elf_section(binary_debug(binary), ".debug_info"))
        return;
    struct dwarf *dwarf = dwarf_open(binary->debug, dwarf_sections_of(binary->debug, ""));
    if (binary->supplement)
        dwarf->supplement = dwarf_open(binary->supplement, dwarf_sections_of(binary->supplement, ""));
    for_each (unit, &dwarf->units) {
        dwarf_unit_load(unit);
        struct dwarf_unit *split = unit->split_id ? binary_find_split_unit(binary, unit) : NULL;
        visit_unit(split ? split : unit, visitor);
        dwarf_close(split ? split->dwarf : NULL);
    }
    dwarf_close(dwarf->supplement);
    dwarf_close(dwarf);
}
