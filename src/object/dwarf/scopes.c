#include "object/dwarf/scopes.h"

#include "object/dwarf/ranges.h"

enum { MAX_ORIGIN_CHAIN = 16 };

struct walk {
    struct dwarf_unit *unit;
    const uint64_t *addresses;
    size_t count, in_functions;
    uint32_t *innermost;
    scope_vector *scopes;
    uint64_t offset; // of the entry being read
    range_vector ranges;
    index_vector enclosing; // for each open entry, the scope that it lies in
};

struct entry_names dwarf_names_of(struct dwarf_place place)
{
    struct entry_names names = {0};
    struct dwarf_entry entry;
    for (unsigned step = 0; step < MAX_ORIGIN_CHAIN && !(names.name && names.linkage_name) && place.unit &&
                            dwarf_read_entry_at(place, &entry);
         step++) {
        if (!names.name) {
            names.name = dwarf_string(place.unit, dwarf_field(&entry, FIELD_NAME));
            names.declaration = place;
        }
        if (!names.linkage_name)
            names.linkage_name = dwarf_string(place.unit, dwarf_field(&entry, FIELD_LINKAGE_NAME));
        place = dwarf_reference(place.unit, dwarf_field(&entry, FIELD_ORIGIN));
    }
    return names;
}

// Makes a scope of the entry if it holds addresses that so far lie directly in `outer`. Returns it, or NONE.
static uint32_t enter(struct walk *walk, const struct dwarf_entry *entry, uint32_t outer)
{
    uint32_t number = (uint32_t)walk->scopes->count;
    size_t taken = 0;
    dwarf_entry_ranges(walk->unit, entry, &walk->ranges);
    for_each (range, &walk->ranges) {
        size_t i = count_below(walk->addresses, walk->count, sizeof(uint64_t), range->start);
        for (; i < walk->count && walk->addresses[i] < range->end; i++) {
            if (walk->innermost[i] == outer) {
                walk->innermost[i] = number;
                taken++;
            }
        }
    }
    if (!taken)
        return NONE;
    walk->in_functions += outer == NONE ? taken : 0;
    struct scope scope = {
        .outer = outer,
        .names = dwarf_names_of((struct dwarf_place){walk->unit, walk->offset}),
        .call_file = (uint32_t)dwarf_field(entry, FIELD_CALL_FILE).number,
        .call_line = (uint32_t)dwarf_field(entry, FIELD_CALL_LINE).number,
    };
    vector_push(walk->scopes, scope);
    return number;
}

static bool jump_to_sibling(const struct walk *walk, const struct dwarf_entry *entry, struct cursor *cursor)
{
    struct dwarf_place sibling = dwarf_reference(walk->unit, dwarf_field(entry, FIELD_SIBLING));
    uint64_t here = (uint64_t)(cursor->next - walk->unit->dwarf->sections.info.data);
    return sibling.unit == walk->unit && sibling.offset > here && cursor_skip(cursor, sibling.offset - here);
}

// Reads one entry, and returns the scope that its children lie in. `*open` becomes false if they were jumped over.
static uint32_t visit(struct walk *walk, const struct abbreviation *abbreviation, struct cursor *cursor, bool jump,
                      bool *open)
{
    uint32_t tag = abbreviation->tag, scope = walk->enclosing.count ? *vector_last(&walk->enclosing) : NONE;
    bool is_scope = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
    bool may_hold_code = abbreviation->fields & (1U << FIELD_HIGH_PC | 1U << FIELD_RANGES) &&
                         (tag == DW_TAG_subprogram || (is_scope && scope != NONE));
    jump = jump && abbreviation->fields & 1U << FIELD_SIBLING && tag != DW_TAG_namespace && tag != DW_TAG_module &&
           walk->enclosing.count;
    if (!may_hold_code && !jump && abbreviation->size != VARIABLE_SIZE) {
        cursor_skip(cursor, (uint64_t)abbreviation->size);
        return is_scope ? NONE : scope;
    }
    struct dwarf_entry entry;
    dwarf_read_attributes(walk->unit->table, abbreviation, cursor, &entry);
    if (is_scope)
        scope = may_hold_code && !cursor->failed ? enter(walk, &entry, tag == DW_TAG_subprogram ? NONE : scope) : NONE;
    if (jump && scope == NONE && jump_to_sibling(walk, &entry, cursor))
        *open = false;
    return scope;
}

static void walk_unit(struct walk *walk, bool jump)
{
    struct cursor cursor = walk->unit->entries;
    size_t open_scopes = 0;
    walk->enclosing.count = 0;
    while (cursor_left(&cursor) && (open_scopes || walk->in_functions < walk->count)) {
        walk->offset = (uint64_t)(cursor.next - walk->unit->dwarf->sections.info.data);
        const struct abbreviation *abbreviation = dwarf_read_code(walk->unit->table, &cursor);
        if (!abbreviation) {
            if (walk->enclosing.count)
                open_scopes -= walk->enclosing.items[--walk->enclosing.count] != NONE;
            continue;
        }
        bool open = abbreviation->has_children;
        uint32_t scope = visit(walk, abbreviation, &cursor, jump, &open);
        if (open) {
            vector_push(&walk->enclosing, scope);
            open_scopes += scope != NONE;
        }
    }
    if (cursor.failed)
        dwarf_note_damage(walk->unit->dwarf);
}

void dwarf_find_scopes(struct dwarf_unit *unit, const uint64_t *addresses, size_t count, uint32_t *innermost,
                       scope_vector *scopes)
{
    memset(innermost, 0xff, count * sizeof *innermost);
    struct walk walk = {.unit = unit, .addresses = addresses, .count = count, .innermost = innermost, .scopes = scopes};
    dwarf_unit_load(unit);
    walk_unit(&walk, true);
    // gcc puts lambdas and nested functions inside entries that the first walk jumps over.
    walk_unit(&walk, false);
    vector_free(&walk.ranges);
    vector_free(&walk.enclosing);
}
