// Every byte of outside data is read through a cursor. A read past the end gives zeros and sets `failed`, which
// stays set, so a parser reads a whole structure and then checks once.
#pragma once

#include "base/memory.h"

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct bytes {
    const uint8_t *data;
    size_t size;
};

struct cursor {
    const uint8_t *next, *end;
    bool swap; // the data has the other byte order
    bool failed;
};

static inline struct cursor cursor_over(struct bytes bytes, bool swap)
{
    const uint8_t *start = bytes.data ? bytes.data : (const uint8_t *)"";
    return (struct cursor){start, start + bytes.size, swap, false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->next);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->next = cursor->end;
    cursor->failed = true;
}

static inline bool cursor_skip(struct cursor *cursor, uint64_t size)
{
    if (__builtin_expect(size > cursor_left(cursor), 0)) {
        cursor_fail(cursor);
        return false;
    }
    cursor->next += size;
    return !cursor->failed;
}

static inline struct cursor cursor_at(struct bytes bytes, uint64_t offset, bool swap)
{
    struct cursor cursor = cursor_over(bytes, swap);
    cursor_skip(&cursor, offset);
    return cursor;
}

static inline struct bytes read_bytes(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor->next;
    return cursor_skip(cursor, size) ? (struct bytes){start, size} : (struct bytes){0};
}

static inline struct bytes read_array(struct cursor *cursor, uint64_t count, size_t item_size)
{
    uint64_t size;
    return read_bytes(cursor, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

// Takes the next `size` bytes as a cursor of their own, which has failed if they are not there.
static inline struct cursor read_part(struct cursor *cursor, uint64_t size)
{
    struct cursor part = cursor_over(read_bytes(cursor, size), cursor->swap);
    part.failed = cursor->failed;
    return part;
}

// Returns a range of the bytes. The result is empty, with NULL data, unless the whole range lies inside.
static inline struct bytes bytes_slice(struct bytes bytes, uint64_t offset, uint64_t size)
{
    struct cursor cursor = cursor_at(bytes, offset, false);
    return read_bytes(&cursor, size);
}

static inline void prefetch_bytes(struct bytes bytes)
{
    for (size_t offset = 0; offset < bytes.size; offset += CACHE_LINE_SIZE)
        prefetch(bytes.data + offset);
}

static inline bool bytes_start_with(struct bytes bytes, const char *prefix)
{
    return bytes.size >= strlen(prefix) && bytes.data && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

static inline void read_into(struct cursor *cursor, void *destination, size_t size)
{
    if (cursor_skip(cursor, size))
        memcpy(destination, cursor->next - size, size);
    else
        memset(destination, 0, size);
}

static inline uint8_t read_u8(struct cursor *cursor)
{
    return cursor_skip(cursor, 1) ? cursor->next[-1] : 0;
}

static inline uint16_t read_u16(struct cursor *cursor)
{
    uint16_t value;
    read_into(cursor, &value, sizeof value);
    return cursor->swap ? __builtin_bswap16(value) : value;
}

static inline uint32_t read_u32(struct cursor *cursor)
{
    uint32_t value;
    read_into(cursor, &value, sizeof value);
    return cursor->swap ? __builtin_bswap32(value) : value;
}

static inline uint64_t read_u64(struct cursor *cursor)
{
    uint64_t value;
    read_into(cursor, &value, sizeof value);
    return cursor->swap ? __builtin_bswap64(value) : value;
}

// Reads an unsigned integer of 1, 2, 3, 4 or 8 bytes. Any other size fails the cursor.
static inline uint64_t read_sized(struct cursor *cursor, size_t size)
{
    switch (size) {
    case 1:
        return read_u8(cursor);
    case 2:
        return read_u16(cursor);
    case 3: {
        uint64_t first = read_u8(cursor), rest = read_u16(cursor);
        return cursor->swap != HOST_IS_BIG_ENDIAN ? first << 16 | rest : rest << 8 | first;
    }
    case 4:
        return read_u32(cursor);
    case 8:
        return read_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

static inline uint64_t read_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = read_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        return is_signed && (byte & 0x40) && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline uint64_t read_uleb(struct cursor *cursor)
{
    return read_leb128(cursor, false);
}

static inline int64_t read_sleb(struct cursor *cursor)
{
    return (int64_t)read_leb128(cursor, true);
}

// Returns a string that points into the data. One without a terminator fails the cursor and gives "".
static inline const char *read_string(struct cursor *cursor)
{
    const uint8_t *start = cursor->next, *terminator = memchr(start, 0, cursor_left(cursor));
    if (!terminator) {
        cursor_fail(cursor);
        return "";
    }
    cursor->next = terminator + 1;
    return (const char *)start;
}

// Returns the string at an offset in a string table, or NULL if it is out of range or has no terminator.
static inline const char *string_in(struct bytes table, uint64_t offset)
{
    if (offset >= table.size)
        return NULL;
    bool terminated = table.data[table.size - 1] == 0 || memchr(table.data + offset, 0, table.size - offset);
    return terminated ? (const char *)table.data + offset : NULL;
}
