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

static struct bytes read_part_of(struct bytes table, struct cursor *header, size_t word)
{
    uint64_t offset = read_sized(header, word);
    return bytes_slice(table, offset, table.size - offset);
}

struct go_table go_table_of(struct elf *elf)
{
    struct elf_section *section = table_section(elf);
    struct bytes bytes = elf_section_data(elf, section);
    struct cursor header = cursor_over(bytes, elf->swap);
    struct go_table table = {elf, .magic = read_u32(&header)};
    if (table.magic != MAGIC_1_16 && table.magic != MAGIC_1_18 && table.magic != MAGIC_1_20)
        return (struct go_table){0};
    cursor_skip(&header, 3);
    size_t word = read_u8(&header);
    table.entry_size = table.magic == MAGIC_1_16 ? word : 4;
    table.count = read_sized(&header, word);
    cursor_skip(&header, word); // files
    table.text = table.magic == MAGIC_1_16 ? 0 : read_sized(&header, word);
    if (table.magic != MAGIC_1_16 && !table.text && !(table.text = find_text_start(elf, section->address, word)))
        return (struct go_table){0};
    table.names = read_part_of(bytes, &header, word);
    cursor_skip(&header, 2 * word); // units, files
    table.programs = read_part_of(bytes, &header, word);
    table.functions = read_part_of(bytes, &header, word);
    if (header.failed || !word || table.count >= table.functions.size / (2 * table.entry_size)) {
        elf_note_damage(elf, "its Go function table is damaged");
        return (struct go_table){0};
    }
    return table;
}

// An entry is a function's address and the offset of its description. One more address ends the last function.
static struct cursor entry_at(const struct go_table *table, uint64_t index)
{
    return cursor_at(table->functions, 2 * index * table->entry_size, table->elf->swap);
}

bool go_table_read(const struct go_table *table, uint64_t index, struct go_function *function)
{
    enum { TOP_FRAME = 1, WRITES_SP = 2 };
    struct cursor entry = entry_at(table, index);
    function->start = table->text + read_sized(&entry, table->entry_size);
    struct cursor fields =
        cursor_at(table->functions, read_sized(&entry, table->entry_size) + table->entry_size, table->elf->swap);
    function->end = table->text + read_sized(&entry, table->entry_size);
    function->name = string_in(table->names, read_u32(&fields));
    cursor_skip(&fields, 2 * sizeof(uint32_t)); // arguments, deferred return
    function->frame_sizes = read_u32(&fields);
    cursor_skip(&fields, (table->magic == MAGIC_1_20 ? 5 : 4) * sizeof(uint32_t) + 1); // up to the flags
    uint8_t flags = read_u8(&fields);
    function->is_outermost = flags & TOP_FRAME;
    function->switches_stacks = flags & WRITES_SP;
    return function->name && *function->name && !fields.failed && function->start < function->end;
}

void go_table_offer(const struct go_table *table, struct symbol_match *match)
{
    struct go_function function;
    for (uint64_t i = 0; i < table->count; i++)
        if (go_table_read(table, i, &function))
            symbol_match_offer(match,
                               (struct code_symbol){function.start, function.end, function.name, .is_local = true});
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
    uint64_t low = 0, high = table->count;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        struct cursor entry = entry_at(table, middle);
        *(table->text + read_sized(&entry, table->entry_size) <= address ? &low : &high) = middle;
    }
    return table->count && go_table_read(table, low, function) && function->start <= address && address < function->end;
}

// A program is pairs of numbers: the change of the value, zigzag-encoded, and for how many bytes of code it then holds.
uint32_t go_frame_size(const struct go_table *table, const struct go_function *function, uint64_t address)
{
    struct cursor program = cursor_at(table->programs, function->frame_sizes, false);
    uint32_t size = NONE;
    for (uint64_t end = function->start, change; function->frame_sizes && (change = read_uleb(&program));) {
        size += (uint32_t)(change >> 1 ^ -(change & 1));
        end += read_uleb(&program);
        if (address < end)
            return size;
    }
    return NONE;
}
