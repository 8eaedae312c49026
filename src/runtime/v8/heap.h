// Reads the objects on V8's heap. An object is known by its tagged pointer, and any number may be given as one: it
// then has no type, and its fields are garbage.
#pragma once

#include "base/text.h"
#include "runtime/v8/layout.h"

enum { V8_WORD = 8 };

struct v8_heap {
    const struct v8_layout *layout;
    const struct remote *memory;
    uint64_t credit; // how many more bytes long reads may take; its owner adds to it as time passes
};

static inline bool v8_is_object(uint64_t value)
{
    return (value & 5) == 1 && value >> 47 == 0;
}

static inline int32_t v8_integer(uint64_t value)
{
    return (int32_t)(value >> 32);
}

// Returns where a field lies. The pointer may be strong or weak.
static inline uint64_t v8_address(uint64_t object, uint64_t offset)
{
    return (object & ~UINT64_C(3)) + offset;
}

static inline uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
    return remote_word(heap->memory, v8_address(object, offset));
}

static inline uint32_t v8_field32(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
    return (uint32_t)remote_number(heap->memory, v8_address(object, offset), sizeof(uint32_t));
}

// Returns the type that a map gives its objects, or NONE if this is no map.
uint32_t v8_type_of_map(const struct v8_heap *heap, uint64_t map);

// Whether this is an object of the type. An object that the collector has moved away is not.
bool v8_has_type(const struct v8_heap *heap, uint64_t object, uint32_t type);

// Takes `size` from the credit. Returns false if there is not enough.
bool v8_spend(struct v8_heap *heap, uint64_t size);

// Returns an item of any kind of fixed array, or 0 if there is no such array or item.
uint64_t v8_array_item(const struct v8_heap *heap, uint64_t array, uint32_t index);

// Replaces the buffer's contents with those of any kind of byte array. After a failure the buffer is empty.
bool v8_read_byte_array(struct v8_heap *heap, uint64_t array, byte_buffer *contents);

// Returns the number of UTF-16 units in a string, or NONE if this is no string.
uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string);

// Copies `count` units of a string, from `first` on.
bool v8_read_string(struct v8_heap *heap, uint64_t string, uint32_t first, uint32_t count, uint16_t *units);

// Replaces the text with a string, in UTF-8, which is cut short if it is too long for a name. A value that is no
// string gives "". Returns false if it is one and cannot be read.
bool v8_read_name(struct v8_heap *heap, uint64_t string, text_buffer *text);
