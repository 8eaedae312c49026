// Opens a file's DWARF, lists its units, and resolves the attribute values that depend on a unit. Any thread may use
// them. Damage is noted on the ELF file, and the damaged part reads as absent.
#pragma once

#include "base/table.h"
#include "object/dwarf/entry.h"
#include "object/elf.h"

struct dwarf_sections {
    struct bytes info, abbreviations, strings, line_strings, string_offsets, addresses, ranges, range_lists;
};

struct dwarf_unit {
    uint64_t offset;
    struct dwarf *dwarf;
    struct dwarf_format format;
    uint8_t type;
    struct cursor entries;
    struct abbreviation_table *table;
    // Filled by dwarf_unit_load().
    struct once loaded;
    uint32_t tag;
    bool is_cxx;
    uint64_t base_address, string_offsets_base, address_base, range_lists_base, split_ranges_base, split_id;
    const struct dwarf_unit *skeleton; // of a split unit; set before it is loaded
};

struct shared_abbreviations {
    struct abbreviation_key {
        uint64_t offset, format;
    } key;
    struct abbreviation_table *table;
};

struct dwarf {
    struct elf *elf;
    struct dwarf_sections sections;
    struct dwarf *supplement; // what dwz moved out; not owned
    VECTOR(struct dwarf_unit) units;
    TABLE(struct shared_abbreviations) tables;
    atomic_size_t table_item_count;
};

// The position of an entry.
struct dwarf_place {
    struct dwarf_unit *unit; // NULL for nowhere
    uint64_t offset;         // in the section
};

// Returns the debug sections, decompressed. `suffix` is "" or ".dwo".
struct dwarf_sections dwarf_sections_of(struct elf *elf, const char *suffix);

// Reads only the headers of the units, and never returns NULL. The file must outlive the result.
struct dwarf *dwarf_open(struct elf *elf, struct dwarf_sections sections);

// Accepts NULL.
void dwarf_close(struct dwarf *dwarf);
void dwarf_note_damage(const struct dwarf *dwarf);

// Loads the unit's abbreviations and base offsets, once. It must precede any use of `entries`.
void dwarf_unit_load(struct dwarf_unit *unit);

// Returns the unit that holds an offset in .debug_info, or NULL.
struct dwarf_unit *dwarf_unit_at(const struct dwarf *dwarf, uint64_t offset);

// These load the unit, read an entry and return its tag. On damage they return 0, and the entry has no fields.
uint32_t dwarf_read_root(struct dwarf_unit *unit, struct dwarf_entry *entry);
uint32_t dwarf_read_entry_at(struct dwarf_place place, struct dwarf_entry *entry);

// Returns NULL if the value is absent or is not a string.
const char *dwarf_string(const struct dwarf_unit *unit, struct dwarf_value value);

// Returns an entry of the unit's table in .debug_addr, or 0.
uint64_t dwarf_indexed_address(const struct dwarf_unit *unit, uint64_t index);

// Returns false, and leaves `address` alone, if the value is not an address.
bool dwarf_address(const struct dwarf_unit *unit, struct dwarf_value value, uint64_t *address);

// Returns the entry that a value refers to. Its unit is NULL if the value is not a reference.
struct dwarf_place dwarf_reference(struct dwarf_unit *unit, struct dwarf_value value);
