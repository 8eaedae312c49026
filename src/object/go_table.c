#include "object/go_table.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

static struct elf_section *table_section(const struct elf *elf)
{
    struct elf_section *section = elf_section(elf, ".gopclntab");
    return section ? section : elf_section(elf, ".data.rel.ro.gopclntab");
}

bool is_go_binary(const struct elf *elf)
{
    return table_section(elf) || elf_section(elf, ".go.buildinfo");
}

// Where the header does not say, the runtime's module data does. That starts with a pointer to the table.
static uint64_t find_text_start(struct elf *elf, uint64_t table_address, size_t word)
{
    enum { WORDS_BEFORE_FIRST_ADDRESS = 19 };
    struct cursor module = cursor_over(elf_named_data(elf, ".go.module"), elf->swap);
    if (read_sized(&module, word) == table_address && cursor_skip(&module, WORDS_BEFORE_FIRST_ADDRESS * word))
        return read_sized(&module, word);
    const struct elf_section *text = elf_section(elf, ".text");
    return text && !elf_section(elf, ".init") ? text->address : 0; // with C code linked in, Go's is not first
}

bool go_table_offer(struct symbol_match *match, struct elf *elf)
{
    struct elf_section *section = table_section(elf);
    if (!section)
        return false;
    struct bytes table = elf_section_data(elf, section);
    struct cursor header = cursor_over(table, elf->swap);
    uint32_t magic = read_u32(&header);
    if (magic != MAGIC_1_16 && magic != MAGIC_1_18 && magic != MAGIC_1_20)
        return false;
    cursor_skip(&header, 3);
    size_t word = read_u8(&header), field = magic == MAGIC_1_16 ? word : 4;
    uint64_t count = read_sized(&header, word);
    cursor_skip(&header, word); // files
    uint64_t text = magic == MAGIC_1_16 ? 0 : read_sized(&header, word);
    if (magic != MAGIC_1_16 && !text && !(text = find_text_start(elf, section->address, word)))
        return false;
    uint64_t names = read_sized(&header, word);
    cursor_skip(&header, 3 * word); // units, files, tables by address
    uint64_t functions = read_sized(&header, word);

    struct cursor entries = cursor_at(table, functions, elf->swap);
    uint64_t start = read_sized(&entries, field);
    for (; count > 0 && !entries.failed; count--) {
        struct cursor function = cursor_at(table, functions + read_sized(&entries, field) + field, elf->swap);
        uint64_t end = read_sized(&entries, field);
        const char *name = string_in(table, names + read_u32(&function));
        if (name && *name && !function.failed && start < end)
            symbol_match_offer(match, (struct code_symbol){text + start, text + end, name, true});
        start = end;
    }
    if (entries.failed)
        elf_note_damage(elf, "its Go function table is damaged");
    return true;
}
