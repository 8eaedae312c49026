// Reads and writes ClickHouse's RowBinary: little-endian numbers, and a LEB128 length before each string and array.
#pragma once

#include "base/byte_buffer.h"
#include "base/string_table.h"

#include <endian.h>

static inline void put_number(byte_buffer *row, uint64_t value, size_t size)
{
    put_bytes(row, &(uint64_t){htole64(value)}, size);
}

static inline void put_counted(byte_buffer *row, const void *bytes, size_t size)
{
    put_leb128(row, size);
    put_bytes(row, bytes, size);
}

static inline void put_text(byte_buffer *row, const char *text)
{
    put_counted(row, text, strlen(text));
}

static inline struct cursor rows_of(struct bytes bytes)
{
    return cursor_over(bytes, HOST_IS_BIG_ENDIAN);
}

static inline struct bytes read_counted(struct cursor *row)
{
    return read_bytes(row, read_uleb(row));
}

static inline const char *read_text(struct cursor *row, struct arena *arena)
{
    struct bytes text = read_counted(row);
    return text.size ? arena_copy(arena, text.data, text.size) : "";
}

static inline uint32_t read_interned(struct cursor *row, struct string_table *strings)
{
    struct bytes text = read_counted(row);
    return text.size ? intern_bytes(strings, text.data, strnlen((const char *)text.data, text.size)) : 0;
}
