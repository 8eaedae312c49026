#include "object/dwarf/scopes.h"

#include "object/dwarf/ranges.h"

enum { MAX_ORIGIN_CHAIN = 16 };

struct scope_search {
    struct dwarf_unit *unit;
    const uint64_t *addresses;
    size_t count, in_functions;
    uint32_t *innermost;
    scope_vector *scopes;
    uint64_t offset; // of the entry being read
    range_vector ranges;
    index_vector enclosing; // for each open entry, the scope that it lies in
};

struct dwarf_names dwarf_names_of(struct dwarf_place place)
{
    struct dwarf_names names = {0};
    struct dwarf_entry entry;
    for (unsigned step = 0; step < MAX_ORIGIN_CHAIN && !(names.name && names.linkage_name) && place.unit &&
                            dwarf_read_entry_at(place, &entry);
         step++) {
        if (!names.name) {
            names.name = dwarf_string(place.unit, dwarf_field(&entry, FIELD_NAME));
            names.declaration = place;
        }
        if (!names.line)
            names.line = (uint32_t)dwarf_field(&entry, FIELD_DECLARATION_LINE).number;
        if (!names.linkage_name)
            names.linkage_name = dwarf_string(place.unit, dwarf_field(&entry, FIELD_LINKAGE_NAME));
        place = dwarf_reference(place.unit, dwarf_field(&entry, FIELD_ORIGIN));
    }
    return names;
}

// Makes a scope of the entry if it holds addresses that so far lie directly in `outer`. Returns it, or NONE.
static uint32_t enter(struct scope_search *search, const struct dwarf_entry *entry, uint32_t outer)
{
    uint32_t number = (uint32_t)search->scopes->count;
    size_t taken = 0;
    dwarf_entry_ranges(search->unit, entry, &search->ranges);
    for_each (range, &search->ranges) {
        size_t i = count_below(search->addresses, search->count, sizeof(uint64_t), range->start);
        for (; i < search->count && search->addresses[i] < range->end; i++) {
            if (search->innermost[i] == outer) {
                search->innermost[i] = number;
                taken++;
            }
        }
    }
    if (!taken)
        return NONE;
    search->in_functions += outer == NONE ? taken : 0;
    struct dwarf_scope scope = {
        .outer = outer,
        .names = dwarf_names_of((struct dwarf_place){search->unit, search->offset}),
        .call_file = (uint32_t)dwarf_field(entry, FIELD_CALL_FILE).number,
        .call_line = (uint32_t)dwarf_field(entry, FIELD_CALL_LINE).number,
    };
    vector_push(search->scopes, scope);
    return number;
}

static bool jump_to_sibling(const struct scope_search *search, const struct dwarf_entry *entry, struct cursor *cursor)
{
    struct dwarf_place sibling = dwarf_reference(search->unit, dwarf_field(entry, FIELD_SIBLING));
    uint64_t here = (uint64_t)(cursor->next - search->unit->dwarf->sections.info.data);
    return sibling.unit == search->unit && sibling.offset > here && cursor_skip(cursor, sibling.offset - here);
}

// Reads one entry, and returns the scope that its children lie in. `*open` becomes false if they were jumped over.
static uint32_t visit(struct scope_search *search, const struct abbreviation *abbreviation, struct cursor *cursor,
                      bool jump, bool *open)
{
    uint32_t tag = abbreviation->tag, scope = search->enclosing.count ? *vector_last(&search->enclosing) : NONE;
    bool is_scope = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
    bool may_hold_code = abbreviation->fields & (1U << FIELD_HIGH_PC | 1U << FIELD_RANGES) &&
                         (tag == DW_TAG_subprogram || (is_scope && scope != NONE));
    jump = jump && abbreviation->fields & 1U << FIELD_SIBLING && tag != DW_TAG_namespace && tag != DW_TAG_module &&
           search->enclosing.count;
    if (!may_hold_code && !jump && abbreviation->size != VARIABLE_SIZE) {
        cursor_skip(cursor, (uint64_t)abbreviation->size);
        return is_scope ? NONE : scope;
    }
    struct dwarf_entry entry;
    dwarf_read_attributes(search->unit->table, abbreviation, cursor, &entry);
    if (is_scope)
        scope =
            may_hold_code && !cursor->failed ? enter(search, &entry, tag == DW_TAG_subprogram ? NONE : scope) : NONE;
    if (jump && scope == NONE && jump_to_sibling(search, &entry, cursor))
        *open = false;
    return scope;
}

static void search_unit(struct scope_search *search, bool jump)
{
    struct cursor cursor = search->unit->entries;
    size_t open_scopes = 0;
    search->enclosing.count = 0;
    while (cursor_left(&cursor) && (open_scopes || search->in_functions < search->count)) {
        search->offset = (uint64_t)(cursor.next - search->unit->dwarf->sections.info.data);
        const struct abbreviation *abbreviation = dwarf_read_code(search->unit->table, &cursor);
        if (!abbreviation) {
            if (search->enclosing.count)
                open_scopes -= search->enclosing.items[--search->enclosing.count] != NONE;
            continue;
        }
        bool open = abbreviation->has_children;
        uint32_t scope = visit(search, abbreviation, &cursor, jump, &open);
        if (open) {
            vector_push(&search->enclosing, scope);
            open_scopes += scope != NONE;
        }
    }
    if (cursor.failed)
        dwarf_note_damage(search->unit->dwarf);
}

void dwarf_find_scopes(struct dwarf_unit *unit, const uint64_t *addresses, size_t count, uint32_t *innermost,
                       scope_vector *scopes)
{
    memset(innermost, 0xff, count * sizeof *innermost);
    struct scope_search search = {
        .unit = unit, .addresses = addresses, .count = count, .innermost = innermost, .scopes = scopes};
    dwarf_unit_load(unit);
    search_unit(&search, true);
    // gcc puts lambdas and nested functions inside entries that the first walk jumps over.
    search_unit(&search, false);
    vector_free(&search.ranges);
    vector_free(&search.enclosing);
}

void dwarf_find_callees(struct dwarf_unit *unit, const uint64_t *addresses, size_t count, struct dwarf_names *callees)
{
    AUTO_FREE bool *is_seen = allocate(count, sizeof *is_seen);
    for (struct cursor cursor = unit->entries; cursor_left(&cursor);) {
        const struct abbreviation *abbreviation = dwarf_read_code(unit->table, &cursor);
        if (!abbreviation)
            continue;
        struct dwarf_entry entry;
        dwarf_read_attributes(unit->table, abbreviation, &cursor, &entry);
        uint64_t return_address;
        if ((abbreviation->tag != DW_TAG_call_site && abbreviation->tag != DW_TAG_GNU_call_site) ||
            !dwarf_address(unit, dwarf_field(&entry, FIELD_LOW_PC), &return_address))
            continue;
        size_t i = count_below(addresses, count, sizeof *addresses, return_address - 1);
        if (i == count || addresses[i] != return_address - 1)
            continue;
        // gold gives each of several folded callers the same addresses, and then no entry is sure to be the right one.
        callees[i] = is_seen[i] ? (struct dwarf_names){0}
                                : dwarf_names_of(dwarf_reference(unit, dwarf_field(&entry, FIELD_ORIGIN)));
        is_seen[i] = true;
    }
}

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
