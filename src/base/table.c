#include "base/table.h"

#include "base/vector.h"

void hash_index_grow(struct hash_index *index)
{
    if (index->mask == UINT32_MAX)
        out_of_memory();
    uint32_t mask = index->slots ? index->mask * 2 + 1 : 15;
    // Probing reads a page before it writes there, which would fault fresh zero pages twice.
    size_t size = ((size_t)mask + 1) * sizeof *index->slots;
    struct hash_slot *slots = memset(allocate_large(size), 0, size);
    for (size_t i = 0; index->slots && i <= index->mask; i++) {
        struct hash_slot slot = index->slots[i];
        if (!slot.successor)
            continue;
        uint32_t position = slot.hash;
        while (slots[position & mask].successor)
            position++;
        slots[position & mask] = slot;
    }
    free(index->slots);
    index->slots = slots;
    index->mask = mask;
}

void *table_append(struct table *table, size_t item_size)
{
    table->items = vector_grow(table->items, &table->capacity, table->count + 1, item_size);
    return memset((char *)table->items + table->count++ * item_size, 0, item_size);
}

void table_free_untyped(struct table *table)
{
    free(table->items);
    free(table->index.slots);
    *table = (struct table){0};
}
