// Decodes debugging information entries (DIEs). Each abbreviation is compiled into steps that skip the attributes which
// the symbolizer does not need.
#pragma once

#include "base/parallel.h"
#include "base/vector.h"
#include "object/dwarf/form.h"

// The attributes that are kept.
enum field {
    FIELD_NONE, // any other attribute
    FIELD_SIBLING,
    FIELD_NAME,
    FIELD_LINKAGE_NAME,
    FIELD_ORIGIN, // the abstract origin, the specification, or the function that a call names
    FIELD_LOW_PC,
    FIELD_HIGH_PC,
    FIELD_RANGES,
    FIELD_CALL_FILE,
    FIELD_CALL_LINE,
    FIELD_DECLARATION_LINE,
    FIELD_LINE_TABLE,
    FIELD_DIRECTORY,
    FIELD_LANGUAGE,
    FIELD_STRING_OFFSETS_BASE,
    FIELD_ADDRESS_BASE,
    FIELD_RANGE_LISTS_BASE,
    FIELD_SPLIT_RANGES_BASE,
    FIELD_SPLIT_NAME,
    FIELD_SPLIT_ID,
    FIELD_COUNT
};

_Static_assert(FIELD_COUNT < 32, "a set of fields is a uint32_t");

// A run of attributes of fixed size that are not kept, and then one that must be decoded.
struct attribute_step {
    int64_t constant;
    uint32_t skip;
    uint16_t form; // 0 if nothing follows the run
    uint8_t field; // an enum field
};

struct abbreviation {
    uint64_t code;
    uint32_t tag, fields; // a bit for each field that it has
    uint32_t first_step, step_count;
    int32_t size; // of all its attributes, or VARIABLE_SIZE
    bool has_children;
};

struct abbreviation_table {
    uint64_t offset;
    struct dwarf_format format;
    // Filled on first use.
    struct once loaded;
    VECTOR(struct abbreviation) abbreviations; // by code
    VECTOR(struct attribute_step) steps;
};

struct dwarf_entry {
    uint32_t fields;
    struct dwarf_value values[FIELD_COUNT]; // only those in `fields` are set
};

// Loads the table once, from any thread. `item_count` counts the items of all the section's tables. Once it exceeds
// what the section can hold, further tables stay empty.
void abbreviation_table_load(struct abbreviation_table *table, struct bytes section, atomic_size_t *item_count);
void abbreviation_table_free(struct abbreviation_table *table);

// The slow path of dwarf_read_code(). Returns NULL for an unknown code.
const struct abbreviation *abbreviation_search(const struct abbreviation_table *table, uint64_t code);

// Reads an entry's code, and returns its abbreviation. Returns NULL at the end of a list of children, and also for an
// unknown code, which fails the cursor.
static inline const struct abbreviation *dwarf_read_code(const struct abbreviation_table *table, struct cursor *cursor)
{
    uint64_t code = read_uleb(cursor);
    if (!code)
        return NULL;
    if (code <= table->abbreviations.count && table->abbreviations.items[code - 1].code == code)
        return &table->abbreviations.items[code - 1];
    const struct abbreviation *found = abbreviation_search(table, code);
    if (!found)
        cursor_fail(cursor);
    return found;
}

// Reads the attributes that follow the code. Damage fails the cursor.
void dwarf_read_attributes(const struct abbreviation_table *table, const struct abbreviation *abbreviation,
                           struct cursor *cursor, struct dwarf_entry *entry);

// Returns an attribute, whose form is 0 if the entry lacks it.
static inline struct dwarf_value dwarf_field(const struct dwarf_entry *entry, enum field field)
{
    return entry->fields >> field & 1 ? entry->values[field] : (struct dwarf_value){0};
}
