// Reads the values of DWARF attributes, whose encodings are called forms.
#pragma once

#include "base/cursor.h"
#include "object/dwarf/constants.h"

struct dwarf_format {
    uint16_t version;
    uint8_t offset_size, address_size;
};

struct dwarf_value {
    uint32_t form; // 0 when the attribute is absent
    union {
        uint64_t number;
        const char *string; // for DW_FORM_string
    };
};

enum { VARIABLE_SIZE = -1 };

// Returns the size in bytes of a value of this form, or VARIABLE_SIZE.
int dwarf_form_size(uint32_t form, struct dwarf_format format);

// Reads one value. A block is skipped, and an unknown form fails the cursor.
struct dwarf_value dwarf_read_value(struct cursor *cursor, uint32_t form, struct dwarf_format format);

// Reads the length that starts a unit or a table, sets the offset size that it implies, and returns the contents.
struct cursor dwarf_read_contribution(struct cursor *section, struct dwarf_format *format);

// Returns an entry of the array of `size`-byte numbers that starts at `base`, or 0 if it lies outside the section.
static inline uint64_t dwarf_array_entry(struct bytes section, uint64_t base, uint64_t index, size_t size, bool swap)
{
    struct cursor cursor = cursor_at(section, base + index * size, swap);
    return read_sized(&cursor, size);
}
