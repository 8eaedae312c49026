// Building binary data, in this machine's byte order.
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

// With its terminator, and more zeros up to a multiple of `alignment`.
static inline void put_string(byte_buffer *buffer, const char *string, size_t alignment)
{
    put_bytes(buffer, string, strlen(string));
    put_zeros(buffer, alignment - strlen(string) % alignment);
}

static inline struct bytes bytes_of(const byte_buffer *buffer)
{
    return (struct bytes){buffer->items, buffer->count};
}
