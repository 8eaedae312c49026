#include "runtime/v8/heap.h"

// These are the same in all the versions that we read.
enum { MAP_TYPE = 12, ARRAY_LENGTH = 8, ARRAY_ITEMS = 16 };
enum { STRING_LENGTH = 12, STRING_FIRST = 16, STRING_SECOND = 24 }; // What these two fields mean depends on the type.
enum { FIRST_OTHER_TYPE = 128, REPRESENTATION_MASK = 7, ONE_BYTE = 8, UNCACHED = 16 };
enum representation { SEQUENTIAL = 0, CONCATENATED = 1, EXTERNAL = 2, SLICED = 3, THIN = 5 };

enum { LARGEST_BYTE_ARRAY = 4 << 20, LONGEST_NAME = 1024, DEEPEST_STRING = 32 };

// A small read may cost as much time as this many bytes of a long one.
enum { COST_OF_READ = 1024 };

uint32_t v8_type_of_map(const struct v8_heap *heap, uint64_t map)
{
    if (!v8_is_object(map) || !v8_is_object(v8_field(heap, map, 0)))
        return NONE;
    return (uint32_t)remote_number(heap->memory, v8_address(map, MAP_TYPE), sizeof(uint16_t));
}

static uint32_t type_of(const struct v8_heap *heap, uint64_t object)
{
    return v8_is_object(object) ? v8_type_of_map(heap, v8_field(heap, object, 0)) : NONE;
}

bool v8_has_type(const struct v8_heap *heap, uint64_t object, uint32_t type)
{
    return type && type_of(heap, object) == type;
}

bool v8_spend(struct v8_heap *heap, uint64_t size)
{
    if (size + COST_OF_READ > heap->credit)
        return false;
    heap->credit -= size + COST_OF_READ;
    return true;
}

uint64_t v8_array_item(const struct v8_heap *heap, uint64_t array, uint32_t index)
{
    const struct v8_types *types = &heap->layout->types;
    uint32_t type = type_of(heap, array);
    bool is_array = type == types->fixed_array || type == types->trusted_fixed_array ||
                    type == types->protected_fixed_array || type == types->weak_array ||
                    type == types->trusted_weak_array;
    if (!type || !is_array || (int64_t)index >= v8_integer(v8_field(heap, array, ARRAY_LENGTH)))
        return 0;
    return v8_field(heap, array, ARRAY_ITEMS + (uint64_t)index * V8_WORD);
}

bool v8_read_byte_array(struct v8_heap *heap, uint64_t array, byte_buffer *contents)
{
    const struct v8_types *types = &heap->layout->types;
    contents->count = 0;
    if (!v8_has_type(heap, array, types->byte_array) && !v8_has_type(heap, array, types->trusted_byte_array))
        return false;
    uint32_t size = (uint32_t)v8_integer(v8_field(heap, array, ARRAY_LENGTH));
    return size <= LARGEST_BYTE_ARRAY && v8_spend(heap, size) &&
           remote_read_buffer(heap->memory, v8_address(array, ARRAY_ITEMS), size, contents);
}

uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string)
{
    return type_of(heap, string) < FIRST_OTHER_TYPE ? v8_field32(heap, string, STRING_LENGTH) : NONE;
}

// The part of a string that is wanted, and where it goes.
struct substring {
    uint32_t first, count;
    uint16_t *units;
};

static bool read_characters(const struct v8_heap *heap, uint64_t address, bool is_one_byte, struct substring part)
{
    size_t width = is_one_byte ? 1 : 2;
    if (!remote_read(heap->memory, address + part.first * width, part.units, part.count * width))
        return false;
    // From the end, so that no byte is overwritten before it is widened.
    for (size_t i = is_one_byte ? part.count : 0; i-- > 0;)
        part.units[i] = ((const uint8_t *)part.units)[i];
    return true;
}

static bool read_substring(struct v8_heap *heap, uint64_t string, struct substring part, unsigned depth)
{
    if (!part.count)
        return true;
    uint32_t type = type_of(heap, string), length = v8_string_length(heap, string);
    if (length == NONE || (uint64_t)part.first + part.count > length || depth > DEEPEST_STRING ||
        !v8_spend(heap, part.count))
        return false;
    uint64_t first = v8_field(heap, string, STRING_FIRST), second = v8_field(heap, string, STRING_SECOND);
    switch (type & REPRESENTATION_MASK) {
    case SEQUENTIAL:
        return read_characters(heap, v8_address(string, STRING_FIRST), type & ONE_BYTE, part);
    case EXTERNAL:
        return !(type & UNCACHED) && read_characters(heap, second, type & ONE_BYTE, part);
    case SLICED:
        part.first += (uint32_t)v8_integer(second);
        return read_substring(heap, first, part, depth + 1);
    case THIN:
        return read_substring(heap, first, part, depth + 1);
    case CONCATENATED: {
        uint32_t middle = v8_string_length(heap, first);
        uint32_t count = MIN(part.count, middle - MIN(middle, part.first));
        struct substring rest = {part.first + count - middle, part.count - count, part.units + count};
        return read_substring(heap, first, (struct substring){part.first, count, part.units}, depth + 1) &&
               read_substring(heap, second, rest, depth + 1);
    }
    default:
        return false;
    }
}

bool v8_read_string(struct v8_heap *heap, uint64_t string, uint32_t first, uint32_t count, uint16_t *units)
{
    return read_substring(heap, string, (struct substring){first, count, units}, 0);
}

bool v8_read_name(struct v8_heap *heap, uint64_t string, text_buffer *text)
{
    enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00 };
    uint16_t units[LONGEST_NAME];
    uint32_t length = v8_string_length(heap, string);
    text_cut(text, 0);
    if (length == NONE)
        return !(string & 1) || type_of(heap, string) != NONE;
    length = MIN(length, LONGEST_NAME);
    if (!v8_read_string(heap, string, 0, length, units))
        return false;
    for (uint32_t i = 0; i < length; i++) {
        uint32_t code = units[i];
        if (code >> 10 == HIGH_SURROGATE >> 10 && i + 1 < length && units[i + 1] >> 10 == LOW_SURROGATE >> 10)
            code = 0x10000 + ((code - HIGH_SURROGATE) << 10) + (units[++i] - LOW_SURROGATE);
        text_add_character(text, code);
    }
    return true;
}
