#include "object/frame_index.h"

#include "base/sort.h"

// DW_EH_PE_*: the low bits give a pointer's format, the high ones what it is relative to.
enum {
    POINTER_WORD = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT = 0x0f,
    POINTER_FROM_ITSELF = 0x10,
    POINTER_FROM_HEADER = 0x30,
    POINTER_BASE = 0x70,
    POINTER_ABSENT = 0xff,
};

struct entry {
    struct cursor body;
    uint64_t common_offset; // of its CIE
    bool is_common;
};

// `place` is the address at which the pointer lies.
static uint64_t read_pointer(const struct elf *elf, struct cursor *cursor, uint8_t encoding, uint64_t place)
{
    uint64_t base = (encoding & POINTER_BASE) == POINTER_FROM_ITSELF ? place : 0;
    switch (encoding & POINTER_FORMAT) {
    case POINTER_WORD:
        return base + elf_read_word(elf, cursor);
    case POINTER_ULEB:
        return base + read_uleb(cursor);
    case POINTER_SLEB:
        return base + (uint64_t)read_sleb(cursor);
    case POINTER_U16:
        return base + read_u16(cursor);
    case POINTER_S16:
        return base + (uint64_t)(int16_t)read_u16(cursor);
    case POINTER_U32:
        return base + read_u32(cursor);
    case POINTER_S32:
        return base + (uint64_t)(int32_t)read_u32(cursor);
    case POINTER_U64:
    case POINTER_S64:
        return base + read_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

static bool read_entry(const struct frame_index *index, struct cursor *section, struct entry *entry)
{
    uint64_t length = read_u32(section);
    bool is_64 = length == UINT32_MAX;
    entry->body = read_part(section, is_64 ? read_u64(section) : length);
    if (entry->body.failed)
        return false;
    uint64_t place = (uint64_t)(entry->body.next - index->section.data);
    uint64_t id = is_64 && !index->is_eh_frame ? read_u64(&entry->body) : read_u32(&entry->body);
    entry->is_common = index->is_eh_frame ? id == 0 : id == (is_64 ? UINT64_MAX : UINT32_MAX);
    entry->common_offset = index->is_eh_frame ? place - id : id;
    return !entry->body.failed;
}

// Returns how the FDE's addresses are encoded.
static uint8_t read_augmentation(const struct elf *elf, const char *letters, struct cursor data,
                                 struct frame_description *description, uint8_t *handlers_encoding)
{
    uint8_t encoding = POINTER_WORD;
    for (; *letters; letters++) {
        if (*letters == 'R')
            encoding = read_u8(&data);
        else if (*letters == 'L')
            *handlers_encoding = read_u8(&data);
        else if (*letters == 'P')
            read_pointer(elf, &data, read_u8(&data), 0);
        else if (*letters == 'S')
            description->is_signal_frame = true;
    }
    return encoding;
}

static bool read_description(const struct frame_index *index, struct entry entry, struct frame_description *description)
{
    const struct elf *elf = index->elf;
    struct cursor section = cursor_at(index->section, entry.common_offset, elf->swap);
    struct entry common;
    if (entry.is_common || !read_entry(index, &section, &common) || !common.is_common)
        return false;
    uint8_t version = read_u8(&common.body);
    const char *letters = read_string(&common.body);
    cursor_skip(&common.body, version >= 4 ? 2 : 0); // address and segment size
    *description = (struct frame_description){.code_alignment = read_uleb(&common.body)};
    description->data_alignment = read_sleb(&common.body);
    description->return_register = version == 1 ? read_u8(&common.body) : read_uleb(&common.body);
    bool has_data = *letters == 'z';
    uint8_t handlers_encoding = POINTER_ABSENT;
    uint8_t encoding = read_augmentation(elf, letters, read_part(&common.body, has_data ? read_uleb(&common.body) : 0),
                                         description, &handlers_encoding);
    description->initial_instructions = common.body;

    uint64_t place = index->section_address + (uint64_t)(entry.body.next - index->section.data);
    description->start = read_pointer(elf, &entry.body, encoding, place);
    description->end = description->start + read_pointer(elf, &entry.body, encoding & POINTER_FORMAT, 0);
    struct cursor data = read_part(&entry.body, has_data ? read_uleb(&entry.body) : 0);
    if (handlers_encoding != POINTER_ABSENT && !data.failed) {
        place = index->section_address + (uint64_t)(data.next - index->section.data);
        uint64_t handlers = read_pointer(elf, &data, handlers_encoding, place);
        description->handlers = handlers == place ? 0 : handlers;
    }
    description->instructions = entry.body;
    return !common.body.failed && !entry.body.failed;
}

static void use_header(struct frame_index *index)
{
    const struct elf *elf = index->elf;
    const struct elf_segment *segment = elf_segment(elf, PT_GNU_EH_FRAME);
    if (!segment)
        return;
    struct cursor header = cursor_over(bytes_slice(elf->file.bytes, segment->offset, segment->file_size), elf->swap);
    uint8_t version = read_u8(&header), section_encoding = read_u8(&header);
    uint8_t count_encoding = read_u8(&header), table_encoding = read_u8(&header);
    uint64_t section_address = read_pointer(elf, &header, section_encoding, segment->address + 4);
    if (version != 1 || header.failed)
        return;
    if (!index->section.size) { // section headers are optional
        index->section = elf_bytes_at(elf, section_address);
        index->section_address = section_address;
    }
    if (table_encoding == (POINTER_FROM_HEADER | POINTER_S32))
        index->header_table = read_array(&header, read_pointer(elf, &header, count_encoding, 0), 2 * sizeof(int32_t));
    index->header_address = segment->address;
}

static void build_table(struct frame_index *index)
{
    struct cursor section = cursor_over(index->section, index->elf->swap);
    while (cursor_left(&section)) {
        uint64_t offset = (uint64_t)(section.next - index->section.data);
        struct entry entry;
        struct frame_description description;
        if (read_entry(index, &section, &entry) && read_description(index, entry, &description) &&
            description.start >= index->elf->code_start && description.start < description.end)
            vector_push(&index->entries, (struct frame_entry){description.start, offset});
    }
    vector_sort_by_number(&index->entries);
}

static void load(struct frame_index *index, struct elf *elf, enum frame_section kind)
{
    struct elf_section *section = elf_section(elf, kind == EH_FRAME ? ".eh_frame" : ".debug_frame");
    index->elf = elf;
    index->is_eh_frame = kind == EH_FRAME;
    index->section = elf_section_data(elf, section);
    index->section_address = section ? section->address : 0;
    if (kind == EH_FRAME)
        use_header(index);
    if (!index->header_table.size)
        build_table(index);
}

static uint64_t header_field(const struct frame_index *index, size_t number)
{
    struct cursor field = cursor_at(index->header_table, number * sizeof(int32_t), index->elf->swap);
    return index->header_address + (uint64_t)(int32_t)read_u32(&field);
}

// The offset of the last entry that starts at or before the address, or UINT64_MAX.
static uint64_t find_offset(const struct frame_index *index, uint64_t address)
{
    if (!index->header_table.size) {
        size_t count = count_up_to(index->entries.items, index->entries.count, sizeof(struct frame_entry), address);
        return count ? index->entries.items[count - 1].offset : UINT64_MAX;
    }
    size_t low = 0, high = index->header_table.size / (2 * sizeof(int32_t));
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (header_field(index, 2 * middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? header_field(index, 2 * low - 1) - index->section_address : UINT64_MAX;
}

bool frame_index_find(struct frame_index *index, struct elf *elf, enum frame_section section, uint64_t address,
                      struct frame_description *description)
{
    if (!elf)
        return false;
    if (once_begin(&index->loaded)) {
        load(index, elf, section);
        once_end(&index->loaded);
    }
    uint64_t offset = find_offset(index, address);
    if (offset == UINT64_MAX)
        return false;
    struct cursor cursor = cursor_at(index->section, offset, elf->swap);
    struct entry entry;
    if (!read_entry(index, &cursor, &entry) || !read_description(index, entry, description)) {
        elf_note_damage(elf, "its call frame information is damaged");
        return false;
    }
    return address >= description->start && address < description->end;
}

uint64_t frame_landing_pad(const struct elf *elf, const struct frame_description *description, uint64_t address)
{
    if (!description->handlers)
        return 0;
    struct cursor table = cursor_over(elf_bytes_at(elf, description->handlers), elf->swap);
    uint8_t encoding = read_u8(&table);
    uint64_t base = encoding == POINTER_ABSENT ? description->start
                                               : read_pointer(elf, &table, encoding, description->handlers + 1);
    if (read_u8(&table) != POINTER_ABSENT)
        read_uleb(&table); // where the types are
    encoding = read_u8(&table);
    for (struct cursor calls = read_part(&table, read_uleb(&table)); cursor_left(&calls);) {
        uint64_t start = read_pointer(elf, &calls, encoding, 0), size = read_pointer(elf, &calls, encoding, 0);
        uint64_t pad = read_pointer(elf, &calls, encoding, 0);
        read_uleb(&calls); // the action
        if (address - description->start - start < size)
            return pad ? base + pad : 0;
    }
    return 0;
}

void frame_index_free(struct frame_index *index)
{
    vector_free(&index->entries);
}
