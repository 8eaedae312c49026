// Interned strings: equal bytes get equal numbers. A zeroed table is ready, and number 0 is always "".
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "base/vector.h"

struct interned_string {
    const char *text;
    size_t length;
};

struct string_table {
    VECTOR(struct interned_string) strings; // from number 1 on
    struct hash_index index;
    struct arena arena;
};

// Returns the number of a string, which is copied into the table if it is new.
uint32_t intern_bytes(struct string_table *table, const void *bytes, size_t length);

// Like intern_bytes(), for a terminated string. NULL counts as "".
uint32_t intern_string(struct string_table *table, const char *string);

void string_table_free(struct string_table *table);

// Returns a string's text, which is terminated and lasts as long as the table.
static inline const char *string_at(const struct string_table *table, uint32_t number)
{
    return number ? table->strings.items[number - 1].text : "";
}

static inline size_t string_length_at(const struct string_table *table, uint32_t number)
{
    return number ? table->strings.items[number - 1].length : 0;
}

static inline size_t string_count(const struct string_table *table)
{
    return table->strings.count + 1;
}
