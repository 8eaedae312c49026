#include "object/elf.h"

#include "base/text.h"

void elf_note_damage(struct elf *elf, const char *damage)
{
    const char *known = elf->damage;
    while ((!known || strcmp(damage, known) < 0) && !atomic_compare_exchange_weak(&elf->damage, &known, damage))
        continue;
}

static struct cursor table_cursor(struct elf *elf, struct elf_header_table *table, size_t least_size,
                                  const char *damage)
{
    struct cursor start = cursor_at(elf->file.bytes, table->offset, elf->swap);
    struct bytes entries = read_array(&start, table->count, table->entry_size);
    if (table->count && (start.failed || table->entry_size < least_size)) {
        elf_note_damage(elf, damage);
        table->count = 0;
    }
    return cursor_over(entries, elf->swap);
}

static void read_segments(struct elf *elf, struct elf_header_table table)
{
    struct cursor entries = table_cursor(elf, &table, sizeof(Elf32_Phdr), "its program headers are damaged");
    elf->segment_table = table;
    elf->segment_count = table.count;
    elf->segments = allocate(table.count, sizeof *elf->segments);
    for (size_t i = 0; i < table.count; i++) {
        struct cursor entry = read_part(&entries, table.entry_size);
        struct elf_segment *segment = &elf->segments[i];
        segment->type = read_u32(&entry);
        segment->flags = elf->is_64 ? read_u32(&entry) : 0;
        segment->offset = elf->start + elf_read_word(elf, &entry);
        segment->address = elf_read_word(elf, &entry);
        elf_read_word(elf, &entry); // physical address
        segment->file_size = elf_read_word(elf, &entry);
        segment->memory_size = elf_read_word(elf, &entry);
        segment->flags = elf->is_64 ? segment->flags : read_u32(&entry);
    }
}

// Returns the offset of the section's name.
static uint32_t read_section(const struct elf *elf, struct cursor entry, struct elf_section *section)
{
    uint32_t name = read_u32(&entry);
    section->type = read_u32(&entry);
    section->flags = elf_read_word(elf, &entry);
    section->address = elf_read_word(elf, &entry);
    section->offset = elf->start + elf_read_word(elf, &entry);
    section->size = elf_read_word(elf, &entry);
    section->link = read_u32(&entry);
    section->info = read_u32(&entry);
    section->alignment = elf_read_word(elf, &entry);
    section->entry_size = elf_read_word(elf, &entry);
    return name;
}

static void read_sections(struct elf *elf, struct elf_header_table table, uint32_t names_index)
{
    if (table.offset > elf->start &&
        (table.count == 0 || names_index == SHN_XINDEX)) { // too many for the header's fields
        struct elf_section first;
        read_section(elf, cursor_at(elf->file.bytes, table.offset, elf->swap), &first);
        table.count = table.count ? table.count : first.size;
        names_index = names_index == SHN_XINDEX ? first.link : names_index;
    }
    struct cursor entries = table_cursor(elf, &table, sizeof(Elf32_Shdr), "its section headers are damaged or cut off");
    elf->section_table = table;
    elf->section_count = table.count;
    elf->sections = allocate(table.count, sizeof *elf->sections);
    struct elf_section names = {0};
    struct cursor names_entry = entries;
    cursor_skip(&names_entry, (uint64_t)names_index * table.entry_size);
    read_section(elf, names_entry, &names);
    for (size_t i = 0; i < table.count; i++) {
        uint32_t offset = read_section(elf, read_part(&entries, table.entry_size), &elf->sections[i]);
        const char *name = string_in(bytes_slice(elf->file.bytes, names.offset, names.size), offset);
        elf->sections[i].name = name ? name : "";
        if (!name)
            elf_note_damage(elf, "its section names are damaged");
    }
}

static void find_build_id(struct elf *elf, uint64_t offset, uint64_t size)
{
    if (!elf->build_id.size)
        elf->build_id = build_id_in_notes(cursor_over(bytes_slice(elf->file.bytes, offset, size), elf->swap));
}

static bool is_code(const struct elf_section *section)
{
    return (section->flags & (SHF_ALLOC | SHF_EXECINSTR)) == (SHF_ALLOC | SHF_EXECINSTR);
}

// The kernel packs a module's code in the order of its sections, and keeps what it frees after loading elsewhere.
static void lay_out_module(struct elf *elf)
{
    uint64_t next = RELOCATABLE_BASE;
    for (size_t i = 0; i < elf->section_count; i++) {
        struct elf_section *section = &elf->sections[i];
        if (!is_code(section) || starts_with(section->name, ".init"))
            continue;
        uint64_t alignment = MAX(section->alignment, 1);
        section->address = (next + alignment - 1) / alignment * alignment;
        next = section->address + section->size;
    }
}

static void index_sections(struct elf *elf)
{
    if (elf->type == ET_REL)
        lay_out_module(elf);
    elf->code_start = UINT64_MAX;
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct elf_section *section = &elf->sections[i];
        if (section->type == SHT_NOTE)
            find_build_id(elf, section->offset, section->size);
        if (is_code(section) && section->address)
            elf->code_start = MIN(elf->code_start, section->address);
    }
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].type == PT_NOTE)
            find_build_id(elf, elf->segments[i].offset, elf->segments[i].file_size);
    if (elf->code_start == UINT64_MAX)
        elf->code_start = 1;
}

static bool has_header_at(struct bytes bytes, uint64_t start)
{
    return bytes_start_with(bytes_slice(bytes, start, sizeof(Elf64_Ehdr)), ELFMAG);
}

struct elf *elf_open(struct file file, const char *path)
{
    return elf_open_at(file, 0, path);
}

struct elf *elf_open_at(struct file file, uint64_t start, const char *path)
{
    if (!has_header_at(file.bytes, start)) {
        file_close(&file);
        return NULL;
    }
    struct elf *elf = allocate(1, sizeof *elf);
    elf->file = file;
    elf->path = copy_string(path);
    elf->start = start;
    elf->is_64 = file.bytes.data[start + EI_CLASS] == ELFCLASS64;
    elf->swap = (file.bytes.data[start + EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN;
    struct cursor header = cursor_at(file.bytes, start + EI_NIDENT, elf->swap);
    struct elf_header_table segments, sections;
    elf->type = read_u16(&header);
    elf->machine = read_u16(&header);
    cursor_skip(&header, 4); // version
    elf->entry = elf_read_word(elf, &header);
    segments.offset = start + elf_read_word(elf, &header);
    sections.offset = start + elf_read_word(elf, &header);
    cursor_skip(&header, 6); // flags, header size
    segments.entry_size = read_u16(&header);
    segments.count = read_u16(&header);
    sections.entry_size = read_u16(&header);
    sections.count = read_u16(&header);
    read_segments(elf, segments);
    read_sections(elf, sections, read_u16(&header));
    index_sections(elf);
    return elf;
}

struct elf *elf_peek(struct bytes bytes, uint64_t start)
{
    struct elf *elf = has_header_at(bytes, start) ? elf_open_at((struct file){.bytes = bytes}, start, "") : NULL;
    if (elf)
        elf->file = (struct file){0};
    return elf;
}

bool elf_has_code_between(const struct elf *elf, uint64_t first, uint64_t end)
{
    for (const struct elf_segment *segment = elf->segments; segment < elf->segments + elf->segment_count; segment++)
        if (segment->type == PT_LOAD && segment->flags & PF_X && segment->offset < end &&
            segment->offset + segment->memory_size > first)
            return true;
    return false;
}

// A file can be mapped only from the start of a page.
uint64_t elf_find_embedded(struct bytes bytes, uint64_t first, uint64_t end)
{
    enum { PAGE = 4096, FARTHEST_HEADER = 1 << 30 };
    uint64_t start = first < bytes.size ? first / PAGE * PAGE : 0;
    while (start && !has_header_at(bytes, start) && first - start < FARTHEST_HEADER)
        start -= PAGE;
    struct elf *elf = start ? elf_peek(bytes, start) : NULL;
    bool is_found = elf && elf_has_code_between(elf, first, end);
    elf_close(elf);
    return is_found ? start : 0;
}

void elf_close(struct elf *elf)
{
    if (!elf)
        return;
    for (size_t i = 0; i < elf->section_count; i++)
        free((void *)elf->sections[i].copy.data);
    free(elf->sections);
    free(elf->segments);
    free(elf->path);
    file_close(&elf->file);
    free(elf);
}

struct elf_section *elf_section(const struct elf *elf, const char *name)
{
    for (size_t i = 0; elf && i < elf->section_count; i++) {
        struct elf_section *section = &elf->sections[i];
        bool old_compressed = starts_with(section->name, ".zdebug") && equal_strings(section->name + 2, name + 1);
        if (section->type != SHT_NOBITS && section->size && (old_compressed || equal_strings(section->name, name)))
            return section;
    }
    return NULL;
}

const struct elf_section *elf_code_section_at(const struct elf *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->section_count; i++)
        if (is_code(&elf->sections[i]) && address - elf->sections[i].address < elf->sections[i].size)
            return &elf->sections[i];
    return NULL;
}

const struct elf_segment *elf_segment(const struct elf *elf, uint32_t type)
{
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].type == type)
            return &elf->segments[i];
    return NULL;
}

struct bytes elf_bytes_at(const struct elf *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->segment_count; i++) {
        const struct elf_segment *segment = &elf->segments[i];
        uint64_t within = address - segment->address;
        if (segment->type == PT_LOAD && within < segment->file_size)
            return bytes_slice(elf->file.bytes, segment->offset + within, segment->file_size - within);
    }
    return (struct bytes){0};
}

static struct bytes table_data(struct elf *elf, const struct elf_section *section)
{
    struct bytes data = bytes_slice(elf->file.bytes, section->offset, section->size);
    if (data.size != section->size)
        elf_note_damage(elf, "its symbol table is damaged");
    return data;
}

struct elf_symbol_table elf_symbols(struct elf *elf, uint32_t type)
{
    struct elf_symbol_table table = {.elf = elf};
    for (size_t i = 0; elf && i < elf->section_count && !table.count; i++) {
        const struct elf_section *section = &elf->sections[i];
        if (section->type != type || section->link >= elf->section_count)
            continue;
        table.entries = table_data(elf, section);
        table.strings = table_data(elf, &elf->sections[section->link]);
        table.count = table.entries.size / (elf->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
    }
    return table;
}

struct elf_symbol elf_symbol_at(const struct elf_symbol_table *table, size_t index)
{
    const struct elf *elf = table->elf;
    // A large table has a million entries, so the usual kind is read whole.
    if (elf->is_64 && !elf->swap && elf->type != ET_REL && index < table->entries.size / sizeof(Elf64_Sym)) {
        Elf64_Sym native;
        memcpy(&native, table->entries.data + index * sizeof native, sizeof native);
        return (struct elf_symbol){native.st_name,
                                   ELF64_ST_TYPE(native.st_info),
                                   ELF64_ST_BIND(native.st_info),
                                   native.st_shndx,
                                   native.st_value,
                                   native.st_size};
    }
    struct cursor entry =
        cursor_at(table->entries, index * (elf->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)), elf->swap);
    struct elf_symbol symbol = {.name = read_u32(&entry)};
    if (!elf->is_64) {
        symbol.address = read_u32(&entry);
        symbol.size = read_u32(&entry);
    }
    uint8_t info = read_u8(&entry);
    symbol.type = ELF64_ST_TYPE(info);
    symbol.binding = ELF64_ST_BIND(info);
    cursor_skip(&entry, 1); // visibility
    symbol.section = read_u16(&entry);
    if (elf->is_64) {
        symbol.address = read_u64(&entry);
        symbol.size = read_u64(&entry);
    }
    if (elf->type == ET_REL && symbol.section < elf->section_count)
        symbol.address += elf->sections[symbol.section].address;
    if (elf->machine == EM_ARM && symbol.type == STT_FUNC)
        symbol.address &= ~UINT64_C(1); // the Thumb bit
    return symbol;
}

uint64_t elf_symbol_address(struct elf *elf, uint32_t table_type, const char *name)
{
    struct elf_symbol_table table = elf_symbols(elf, table_type);
    for (size_t i = 0; i < table.count; i++) {
        struct elf_symbol symbol = elf_symbol_at(&table, i);
        const char *candidate = string_in(table.strings, symbol.name);
        if (symbol.section != SHN_UNDEF && candidate && equal_strings(candidate, name))
            return symbol.address;
    }
    return 0;
}

bool elf_read_relocation(const struct elf *elf, struct cursor *entries, struct elf_relocation *relocation)
{
    relocation->address = elf_read_word(elf, entries);
    uint64_t info = elf_read_word(elf, entries);
    relocation->symbol = (uint32_t)(elf->is_64 ? ELF64_R_SYM(info) : ELF32_R_SYM(info));
    relocation->type = (uint32_t)(elf->is_64 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info));
    relocation->addend = elf->machine == EM_386 ? 0 : elf_read_word(elf, entries);
    return !entries->failed;
}
