#include "base/string_table.h"

#include "base/hash.h"

uint32_t intern_bytes(struct string_table *table, const void *bytes, size_t length)
{
    if (length == 0)
        return 0;
    hash_index_reserve(&table->index, 1);
    uint32_t hash = (uint32_t)XXH3_64bits(bytes, length);
    for (uint32_t position = hash;;) {
        struct hash_slot *slot = hash_index_probe(&table->index, hash, &position);
        if (!slot->successor) {
            hash_index_fill(&table->index, slot, hash, table->strings.count);
            vector_push(&table->strings, (struct interned_string){arena_copy(&table->arena, bytes, length), length});
            return slot->successor;
        }
        const struct interned_string *known = &table->strings.items[slot->successor - 1];
        if (known->length == length && memcmp(known->text, bytes, length) == 0)
            return slot->successor;
    }
}

uint32_t intern_string(struct string_table *table, const char *string)
{
    return string ? intern_bytes(table, string, strlen(string)) : 0;
}

void string_table_free(struct string_table *table)
{
    vector_free(&table->strings);
    free(table->index.slots);
    arena_free(&table->arena);
    *table = (struct string_table){0};
}
