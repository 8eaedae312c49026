#include "object/build_id.h"

#include <elf.h>

struct build_id build_id_from(struct bytes bytes)
{
    struct build_id id = {.size = (uint8_t)MIN(bytes.size, MAX_BUILD_ID_SIZE)};
    if (id.size)
        memcpy(id.bytes, bytes.data, id.size);
    static const uint8_t zeros[MAX_BUILD_ID_SIZE];
    return memcmp(id.bytes, zeros, sizeof zeros) == 0 ? (struct build_id){0} : id;
}

struct build_id_text build_id_hex(const struct build_id *id)
{
    struct build_id_text hex = {0};
    for (size_t i = 0; i < id->size; i++) {
        hex.text[2 * i] = "0123456789abcdef"[id->bytes[i] >> 4];
        hex.text[2 * i + 1] = "0123456789abcdef"[id->bytes[i] & 15];
    }
    return hex;
}

bool build_ids_match(const struct build_id *a, const struct build_id *b)
{
    return a->size && b->size && memcmp(a->bytes, b->bytes, 20) == 0;
}

struct build_id build_id_in_notes(struct cursor notes)
{
    while (cursor_left(&notes)) {
        uint64_t name_size = read_u32(&notes), size = read_u32(&notes), type = read_u32(&notes);
        struct bytes name = read_bytes(&notes, (name_size + 3) / 4 * 4), content = read_bytes(&notes, size);
        if (type == NT_GNU_BUILD_ID && name_size == sizeof "GNU" && bytes_start_with(name, "GNU"))
            return build_id_from(content);
        cursor_skip(&notes, -size % 4);
    }
    return (struct build_id){0};
}
