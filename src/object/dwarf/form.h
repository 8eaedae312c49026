// How attribute values are encoded.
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

int dwarf_form_size(uint32_t form, struct dwarf_format format);

// Blocks are skipped. An unknown form fails the cursor.
struct dwarf_value dwarf_read_value(struct cursor *cursor, uint32_t form, struct dwarf_format format);

// Reads the length that starts a unit or a table, sets the offset size that it implies, and gives the contents.
struct cursor dwarf_read_contribution(struct cursor *section, struct dwarf_format *format);
