// A growing buffer for building binary data. Numbers are appended in this machine's byte order.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

// Free it with vector_free().
typedef VECTOR(uint8_t) byte_buffer;

static inline void put_zeros(byte_buffer *buffer, size_t size)
{
    vector_reserve(buffer, size);
    memset(buffer->items + buffer->count, 0, size);
    buffer->count += size;
}

static inline void put_bytes(byte_buffer *buffer, const void *bytes, size_t size)
{
    vector_reserve(buffer, size);
    if (size)
        memcpy(buffer->items + buffer->count, bytes, size);
    buffer->count += size;
}

static inline void put_u32(byte_buffer *buffer, uint32_t value)
{
    put_bytes(buffer, &value, sizeof value);
}

static inline void put_u64(byte_buffer *buffer, uint64_t value)
{
    put_bytes(buffer, &value, sizeof value);
}

// Appends an unsigned LEB128 number, which is also the varint of protobuf and ClickHouse.
static inline void put_leb128(byte_buffer *buffer, uint64_t number)
{
    vector_reserve(buffer, 10);
    do
        buffer->items[buffer->count++] = (uint8_t)(number > 127 ? number | 128 : number);
    while (number >>= 7);
}

// Appends a string, its terminator, and more zeros up to a multiple of `alignment`.
static inline void put_string(byte_buffer *buffer, const char *string, size_t alignment)
{
    put_bytes(buffer, string, strlen(string));
    put_zeros(buffer, alignment - strlen(string) % alignment);
}

// Returns a view of the contents, which is valid until the buffer grows or is freed.
static inline struct bytes bytes_of(const byte_buffer *buffer)
{
    return (struct bytes){buffer->items, buffer->count};
}
