// A growing array of any type. A zeroed vector is empty. Growth moves the items.
#pragma once

#include "base/memory.h"

#define VECTOR(type)                                                                                                   \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }

// Visits each item of a vector or a table, by pointer.
#define for_each(item, vector)                                                                                         \
    for (__auto_type item = (vector)->items; item && item < (vector)->items + (vector)->count; item++)

static inline void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (__builtin_expect(items && needed <= *capacity, 1))
        return items;
    *capacity = MAX(needed, MAX(*capacity * 2, 8));
    return reallocate(items, *capacity, item_size);
}

#define vector_reserve(vector, more)                                                                                   \
    ((vector)->items =                                                                                                 \
         vector_grow((vector)->items, &(vector)->capacity, (vector)->count + (more), sizeof *(vector)->items))

// Appends one item. Its value must not depend on the same vector's count.
#define vector_push(vector, ...) (vector_reserve(vector, 1), (vector)->items[(vector)->count++] = (__VA_ARGS__))

// Appends several items, which must not lie in the same vector.
#define vector_append(vector, more, more_count)                                                                        \
    (vector_reserve(vector, more_count),                                                                               \
     memcpy((vector)->items + (vector)->count, more, (more_count) * sizeof *(vector)->items),                          \
     (vector)->count += (more_count))

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

#define vector_sort(vector, compare)                                                                                   \
    ((vector)->count > 1 ? qsort((vector)->items, (vector)->count, sizeof *(vector)->items, compare) : (void)0)

// Removes the items for which `condition` is false, and keeps the order of the rest. The condition is evaluated once
// for each item, in order, with `item` pointing to it.
#define vector_keep_if(item, vector, condition)                                                                        \
    do {                                                                                                               \
        size_t kept_count = 0;                                                                                         \
        for_each (item, vector)                                                                                        \
            if (condition)                                                                                             \
                (vector)->items[kept_count++] = *item;                                                                 \
        (vector)->count = kept_count;                                                                                  \
    } while (0)

#define vector_free(vector) (free((vector)->items), memset(vector, 0, sizeof *(vector)))

typedef VECTOR(uint32_t) index_vector;
typedef VECTOR(uint64_t) number_vector;
typedef VECTOR(const char *) string_vector;

// Counts the items, up to `most`, with which two arrays end alike. Their size must divide 32.
static inline size_t count_shared_tail(const void *first_end, const void *second_end, size_t most, size_t item_size)
{
    enum { STEP = 32 };
    const char *a = first_end, *b = second_end, *stop = a - most * item_size;
    for (; a - stop >= STEP && memcmp(a - STEP, b - STEP, STEP) == 0; b -= STEP)
        a -= STEP;
    for (; a > stop && memcmp(a - item_size, b - item_size, item_size) == 0; b -= item_size)
        a -= item_size;
    return (size_t)((const char *)first_end - a) / item_size;
}

// Counts the items whose first field, a uint64_t by which they are sorted, is less than `key`.
static inline size_t count_below(const void *items, size_t count, size_t item_size, uint64_t key)
{
    size_t low = 0;
    // In arithmetic, since a branch would be mispredicted every other time.
    for (size_t half; count > 0; count = half) {
        half = count / 2;
        bool below = *(const uint64_t *)((const char *)items + (low + half) * item_size) < key;
        low += -(size_t)below & (count - half);
    }
    return low;
}

// Like count_below(), but also counts the items that equal `key`.
static inline size_t count_up_to(const void *items, size_t count, size_t item_size, uint64_t key)
{
    return key == UINT64_MAX ? count : count_below(items, count, item_size, key + 1);
}
