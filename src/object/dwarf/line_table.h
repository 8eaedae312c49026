// Reads a unit's line table, which gives the source file and line of each address.
#pragma once

#include "base/arena.h"
#include "object/dwarf/unit.h"

struct source_file {
    const char *name;
    uint64_t directory;
    const char *path; // filled on first use
};

struct line_table {
    const struct dwarf_unit *unit;
    const char *unit_directory;
    string_vector directories;
    VECTOR(struct source_file) files;
    struct cursor program;
    struct bytes operand_counts;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
};

struct source_position {
    uint32_t file, line; // `file` is NONE where the table has no row
};

// Reads the table's header. The table is empty if the unit has none or it is damaged. Close it in any case.
void line_table_open(struct line_table *table, struct dwarf_unit *unit);
void line_table_close(struct line_table *table);

// Sets `positions[i]` for each of the sorted addresses, in one run of the line program.
void line_table_find(const struct line_table *table, const uint64_t *addresses, size_t count,
                     struct source_position *positions);

// Returns a file's full path, which lies in `arena` or in the ELF file, or NULL if there is no such file.
const char *line_table_path(struct line_table *table, uint32_t file, struct arena *arena);
