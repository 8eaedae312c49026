#include "object/dwarf/line_table.h"

static void read_old_names(struct line_table *table, struct cursor *header)
{
    // Both lists count from 1.
    vector_push(&table->directories, "");
    vector_push(&table->files, (struct source_file){0});
    for (const char *name; *(name = read_string(header));)
        vector_push(&table->directories, name);
    for (const char *name; *(name = read_string(header));) {
        vector_push(&table->files, (struct source_file){.name = name, .directory = read_uleb(header)});
        read_uleb(header); // time
        read_uleb(header); // size
    }
}

static void read_described_names(struct line_table *table, struct cursor *header, struct dwarf_format format,
                                 bool directories)
{
    uint8_t column_count = read_u8(header);
    struct cursor columns = *header;
    for (unsigned i = 0; i < 2U * column_count; i++)
        read_uleb(header);
    uint64_t count = read_uleb(header);
    if (count > cursor_left(header))
        cursor_fail(header);
    for (; count > 0 && !header->failed; count--) {
        struct source_file file = {0};
        struct cursor column = columns;
        for (unsigned i = 0; i < column_count; i++) {
            uint64_t content = read_uleb(&column);
            struct dwarf_value value = dwarf_read_value(header, (uint32_t)read_uleb(&column), format);
            if (content == DW_LNCT_path)
                file.name = dwarf_string(table->unit, value);
            else if (content == DW_LNCT_directory_index)
                file.directory = value.number;
        }
        if (directories)
            vector_push(&table->directories, file.name ? file.name : "");
        else
            vector_push(&table->files, file);
    }
}

void line_table_open(struct line_table *table, struct dwarf_unit *unit)
{
    struct dwarf_entry root;
    dwarf_read_root(unit, &root);
    *table =
        (struct line_table){.unit = unit, .unit_directory = dwarf_string(unit, dwarf_field(&root, FIELD_DIRECTORY))};
    struct dwarf_value offset = dwarf_field(&root, FIELD_LINE_TABLE);
    if (!offset.form)
        return;
    struct elf *elf = unit->dwarf->elf;
    struct cursor section = cursor_at(elf_named_data(elf, ".debug_line"), offset.number, elf->swap);
    struct dwarf_format format = unit->format;
    struct cursor program = dwarf_read_contribution(&section, &format);
    format.version = read_u16(&program);
    cursor_skip(&program, format.version >= 5 ? 2 : 0); // address and segment size
    struct cursor header = read_part(&program, read_sized(&program, format.offset_size));
    table->instruction_size = read_u8(&header);
    cursor_skip(&header, format.version >= 4 ? 2 : 1); // operations per instruction, default is_stmt
    table->line_base = (int8_t)read_u8(&header);
    table->line_range = read_u8(&header);
    table->opcode_base = read_u8(&header);
    table->operand_counts = read_bytes(&header, (uint64_t)table->opcode_base - 1);
    if (format.version >= 5) {
        read_described_names(table, &header, format, true);
        read_described_names(table, &header, format, false);
    } else {
        read_old_names(table, &header);
    }
    if (header.failed || !table->line_range || format.version < 2 || format.version > 5)
        dwarf_note_damage(unit->dwarf);
    else
        table->program = program;
}

void line_table_close(struct line_table *table)
{
    vector_free(&table->directories);
    vector_free(&table->files);
}

struct row {
    uint64_t address;
    struct source_position position;
};

enum effect { NO_ROW, ROW, LAST_ROW };

static enum effect run_extended(struct cursor *program, struct row *row)
{
    struct cursor operands = read_part(program, read_uleb(program));
    uint8_t opcode = read_u8(&operands);
    if (opcode == DW_LNE_set_address)
        row->address = read_sized(&operands, cursor_left(&operands));
    return opcode == DW_LNE_end_sequence ? LAST_ROW : NO_ROW;
}

static enum effect run_instruction(const struct line_table *table, struct cursor *program, struct row *row)
{
    uint8_t opcode = read_u8(program);
    if (opcode >= table->opcode_base) {
        unsigned adjusted = (unsigned)opcode - table->opcode_base;
        row->address += (uint64_t)(adjusted / table->line_range) * table->instruction_size;
        row->position.line += (uint32_t)table->line_base + adjusted % table->line_range;
        return ROW;
    }
    switch (opcode) {
    case 0:
        return run_extended(program, row);
    case DW_LNS_copy:
        return ROW;
    case DW_LNS_advance_pc:
        row->address += read_uleb(program) * table->instruction_size;
        break;
    case DW_LNS_advance_line:
        row->position.line += (uint32_t)read_sleb(program);
        break;
    case DW_LNS_set_file:
        row->position.file = (uint32_t)read_uleb(program);
        break;
    case DW_LNS_const_add_pc:
        row->address += (uint64_t)((255U - table->opcode_base) / table->line_range) * table->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += read_u16(program);
        break;
    default:
        for (unsigned operands = table->operand_counts.data[opcode - 1]; operands > 0; operands--)
            read_uleb(program);
    }
    return NO_ROW;
}

void line_table_find(const struct line_table *table, const uint64_t *addresses, size_t count,
                     struct source_position *positions)
{
    for (size_t i = 0; i < count; i++)
        positions[i] = (struct source_position){.file = NONE};
    const struct row first_row = {.position = {.file = 1, .line = 1}};
    struct row row = first_row, previous = first_row;
    bool in_sequence = false;
    size_t next = 0; // the first address that is not before `previous`
    for (struct cursor program = table->program; cursor_left(&program);) {
        enum effect effect = run_instruction(table, &program, &row);
        if (effect == NO_ROW)
            continue;
        if (!in_sequence) {
            bool discarded = row.address < table->unit->dwarf->elf->code_start;
            next = discarded ? count : count_below(addresses, count, sizeof *addresses, row.address);
        }
        for (; next < count && addresses[next] < row.address; next++)
            if (positions[next].file == NONE)
                positions[next] = previous.position;
        previous = row;
        in_sequence = effect == ROW;
        if (!in_sequence)
            row = first_row;
    }
}

static const char *join(struct arena *arena, const char *directory, const char *path)
{
    if (*path == '/' || !directory || !*directory)
        return path;
    return arena_format(arena, "%s%s%s", directory, directory[strlen(directory) - 1] == '/' ? "" : "/", path);
}

const char *line_table_path(struct line_table *table, uint32_t file, struct arena *arena)
{
    struct source_file *source = file < table->files.count ? &table->files.items[file] : NULL;
    if (!source || !source->name)
        return NULL;
    if (!source->path) {
        const char *directory =
            source->directory < table->directories.count ? table->directories.items[source->directory] : "";
        const char *path = join(arena, directory, source->name);
        // From DWARF 5 on, the first directory is the unit's own.
        source->path = source->directory == 0 && *directory ? path : join(arena, table->unit_directory, path);
    }
    return source->path;
}
