#include "base/sort.h"

enum { DIGIT_BITS = 8, DIGIT_COUNT = 1 << DIGIT_BITS };

static unsigned digit_of(uint64_t number, unsigned shift)
{
    return number >> shift & (DIGIT_COUNT - 1);
}

static uint64_t number_at(const char *item)
{
    uint64_t number;
    memcpy(&number, item, sizeof number);
    return number;
}

static void distribute(char *to, const char *from, size_t count, size_t item_size, unsigned shift)
{
    size_t ends[DIGIT_COUNT] = {0};
    for (size_t i = 0; i < count; i++)
        ends[digit_of(number_at(from + i * item_size), shift)]++;
    for (size_t digit = 1; digit < DIGIT_COUNT; digit++)
        ends[digit] += ends[digit - 1];
    for (size_t i = count; i-- > 0;) {
        const char *item = from + i * item_size;
        memcpy(to + --ends[digit_of(number_at(item), shift)] * item_size, item, item_size);
    }
}

// Least significant digit first, and only over the bits in which the numbers differ.
FLATTENED void sort_by_number(void *items, size_t count, size_t item_size)
{
    char *from = items;
    uint64_t differing = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        uint64_t previous = number_at(from + (i - 1) * item_size), number = number_at(from + i * item_size);
        differing |= previous ^ number;
        is_sorted &= previous <= number;
    }
    if (is_sorted)
        return;
    AUTO_FREE char *spare = reallocate(NULL, count, item_size);
    char *to = spare;
    while (differing) {
        unsigned shift = (unsigned)__builtin_ctzll(differing);
        differing &= ~((uint64_t)(DIGIT_COUNT - 1) << shift);
        // With a constant size, an item is copied without a call.
        if (item_size == sizeof(uint64_t))
            distribute(to, from, count, sizeof(uint64_t), shift);
        else if (item_size == 2 * sizeof(uint64_t))
            distribute(to, from, count, 2 * sizeof(uint64_t), shift);
        else
            distribute(to, from, count, item_size, shift);
        char *filled = to;
        to = from;
        from = filled;
    }
    if (from == spare)
        memcpy(items, spare, count * item_size);
}
