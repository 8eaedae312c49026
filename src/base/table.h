// A hash table that numbers its items 0, 1, 2… in the order of insertion. A zeroed table is empty.
#pragma once

#include "base/memory.h"

#include <string.h>

// Finds item numbers by hash. Comparing the items is the caller's job.
struct hash_index {
    struct hash_slot {
        uint32_t hash;
        uint32_t successor; // the item's number plus one; 0 when the slot is free
    } * slots;
    uint32_t mask, count;
};

void hash_index_grow(struct hash_index *index);

// For keys of a small, constant size, in which case this is a few multiplications.
static inline __attribute__((always_inline)) uint32_t hash_key(const void *key, size_t size)
{
    uint64_t hash = 0;
    for (size_t offset = 0; offset < size; offset += sizeof(uint32_t)) {
        uint32_t word = 0;
        memcpy(&word, (const char *)key + offset, MIN(sizeof word, size - offset));
        hash = ((hash << 26 | hash >> 38) + word) * UINT64_C(0xf1357aea2e62a9c5);
    }
    return (uint32_t)((hash ^ hash >> 29) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static inline void hash_index_reserve(struct hash_index *index)
{
    if (index->count >= index->mask - index->mask / 4 - index->mask / 8)
        hash_index_grow(index);
}

// Large tables are bound by waiting for memory. Asking for many slots before using them overlaps the waits.
static inline void hash_index_prefetch(const struct hash_index *index, uint32_t hash)
{
    if (index->slots)
        __builtin_prefetch(&index->slots[hash & index->mask]);
}

// The first slot from `position` on that is free or has this hash.
static inline struct hash_slot *hash_index_probe(const struct hash_index *index, uint32_t hash, uint32_t *position)
{
    for (;;) {
        struct hash_slot *slot = &index->slots[(*position)++ & index->mask];
        if (!slot->successor || slot->hash == hash)
            return slot;
    }
}

static inline void hash_index_fill(struct hash_index *index, struct hash_slot *slot, uint32_t hash, size_t item)
{
    if (item >= NONE - 1)
        out_of_memory();
    *slot = (struct hash_slot){hash, (uint32_t)item + 1};
    index->count++;
}

struct table {
    void *items;
    size_t count, capacity;
    struct hash_index index;
};

// An item starts with its key, which is compared byte by byte and so must have no padding. Growth moves the items.
#define TABLE(type)                                                                                                    \
    union {                                                                                                            \
        struct table untyped;                                                                                          \
        struct {                                                                                                       \
            type *items;                                                                                               \
            size_t count;                                                                                              \
        };                                                                                                             \
    }

// The number of the item with this key, or NONE.
#define table_find(table, key) table_find_untyped(&(table)->untyped, sizeof *(table)->items, key, sizeof *(key))

// The number of the item with this key. A new item is zero after its key.
#define table_intern(table, key) table_intern_untyped(&(table)->untyped, sizeof *(table)->items, key, sizeof *(key))

// The same, as a pointer that lasts until the next insertion.
#define table_entry(table, key)                                                                                        \
    ((__typeof__((table)->items))table_entry_untyped(&(table)->untyped, sizeof *(table)->items, key, sizeof *(key)))

#define table_prefetch(table, key) hash_index_prefetch(&(table)->untyped.index, hash_key(key, sizeof *(key)))

#define table_free(table) table_free_untyped(&(table)->untyped)

__attribute__((returns_nonnull)) void *table_append(struct table *table, size_t item_size);
void table_free_untyped(struct table *table);

static inline __attribute__((always_inline)) struct hash_slot *
table_probe(const struct table *table, size_t item_size, const void *key, size_t key_size, uint32_t hash)
{
    for (uint32_t position = hash;;) {
        struct hash_slot *slot = hash_index_probe(&table->index, hash, &position);
        if (!slot->successor || memcmp((char *)table->items + (slot->successor - 1) * item_size, key, key_size) == 0)
            return slot;
    }
}

static inline __attribute__((always_inline)) uint32_t table_find_untyped(const struct table *table, size_t item_size,
                                                                         const void *key, size_t key_size)
{
    return table->count ? table_probe(table, item_size, key, key_size, hash_key(key, key_size))->successor - 1 : NONE;
}

static inline __attribute__((always_inline)) uint32_t table_intern_untyped(struct table *table, size_t item_size,
                                                                           const void *key, size_t key_size)
{
    hash_index_reserve(&table->index);
    uint32_t hash = hash_key(key, key_size);
    struct hash_slot *slot = table_probe(table, item_size, key, key_size, hash);
    if (!slot->successor) {
        hash_index_fill(&table->index, slot, hash, table->count);
        memcpy(table_append(table, item_size), key, key_size);
    }
    return slot->successor - 1;
}

static inline __attribute__((always_inline)) void *table_entry_untyped(struct table *table, size_t item_size,
                                                                       const void *key, size_t key_size)
{
    uint32_t item = table_intern_untyped(table, item_size, key, key_size);
    if (!table->items)
        __builtin_unreachable();
    return (char *)table->items + item * item_size;
}
