#include "base/table.h"

void hash_index_grow(struct hash_index *index, size_t more)
{
    if (index->count + more > hash_index_capacity(UINT32_MAX))
        out_of_memory();
    uint32_t mask = MAX(index->mask, 15);
    while (index->count + more > hash_index_capacity(mask))
        mask = mask * 2 + 1;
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

void table_reserve_untyped(struct table *table, size_t item_size, size_t more)
{
    table->items = vector_grow(table->items, &table->capacity, table->count + more, item_size);
    hash_index_reserve(&table->index, more);
}

void table_free_untyped(void *any_table)
{
    struct table *table = any_table;
    free(table->items);
    free(table->index.slots);
    *table = (struct table){0};
}
