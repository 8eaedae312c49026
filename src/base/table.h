// A hash table that numbers its items 0, 1, 2… in the order of insertion. A zeroed table is empty.
#pragma once

#include "base/vector.h"

#include <assert.h>

// An open-addressing index from hashes to item numbers. The caller stores and compares the items.
struct hash_index {
    struct hash_slot {
        _Alignas(uint64_t) uint32_t hash; // so that threads can swap a whole slot
        uint32_t successor;               // the item's number plus one; 0 when the slot is free
    } * slots;
    uint32_t mask, count;
};

// Makes room for at least `more` items.
void hash_index_grow(struct hash_index *index, size_t more);

// Hashes a key of a small, constant size, which takes a few multiplications.
static inline __attribute__((always_inline)) uint32_t hash_key(const void *key, size_t size)
{
    uint64_t hash = 0;
#pragma GCC unroll 16
    for (size_t offset = 0; offset < size; offset += sizeof(uint32_t)) {
        uint32_t word = 0;
        if (offset + sizeof word <= size)
            memcpy(&word, (const char *)key + offset, sizeof word);
        else
            memcpy(&word, (const char *)key + offset, size % sizeof word);
        hash = ((hash << 26 | hash >> 38) + word) * UINT64_C(0xf1357aea2e62a9c5);
    }
    return (uint32_t)((hash ^ hash >> 29) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static inline size_t hash_index_capacity(uint32_t mask)
{
    return mask - mask / 4 - mask / 8;
}

static inline void hash_index_reserve(struct hash_index *index, size_t more)
{
    if (index->count + more > hash_index_capacity(index->mask))
        hash_index_grow(index, more);
}

// Returns the first slot from `position` on that is free or has this hash, and moves `position` past it.
static inline struct hash_slot *hash_index_probe(const struct hash_index *index, uint32_t hash, uint32_t *position)
{
    for (;;) {
        struct hash_slot *slot = &index->slots[(*position)++ & index->mask];
        if (!slot->successor || slot->hash == hash)
            return slot;
    }
}

// A lookup in a large table waits for memory twice: for the slot, and then for the item. A batch of lookups waits
// only once for each, if it first asks for all the slots and then for all the items.
enum prefetch_stage { PREFETCH_SLOT, PREFETCH_ITEM };

enum { LOOKUP_BATCH_SIZE = 64 };

static inline void hash_index_prefetch(const struct hash_index *index, uint32_t hash, enum prefetch_stage stage,
                                       const void *items, size_t item_size)
{
    if (!index->count)
        return;
    const struct hash_slot *slot = &index->slots[hash & index->mask];
    if (stage == PREFETCH_SLOT) {
        prefetch(slot);
        return;
    }
    // Without branches, since they cannot be predicted. Items further from their place are few.
    const struct hash_slot *next = &index->slots[(hash + 1) & index->mask];
    uint32_t successor = (slot->hash == hash ? slot : next)->successor;
    prefetch((const char *)items + (MAX(successor, 1) - 1) * item_size);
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

#if __has_builtin(__builtin_clear_padding)
void table_key_has_padding(void) __attribute__((error("a table's key has padding: add members that fill it")));

// gcc folds this at -O2, where padding fails the build. Without that folding it is an assertion.
static inline __attribute__((always_inline)) void refuse_cleared_bytes(const void *probe, size_t size)
{
    bool has_padding = false;
#pragma GCC unroll 256
    for (size_t i = 0; i < size; i++)
        has_padding |= !((const char *)probe)[i];
    if (__builtin_constant_p(has_padding) && has_padding)
        table_key_has_padding();
    assert(!has_padding);
}

#define table_key_size(key)                                                                                            \
    ({                                                                                                                 \
        __typeof__((void)0, *(key)) probe; /* without const */                                                         \
        memset(&probe, 0xff, sizeof probe);                                                                            \
        __builtin_clear_padding(&probe);                                                                               \
        refuse_cleared_bytes(&probe, sizeof probe);                                                                    \
        sizeof *(key);                                                                                                 \
    })
#else
#define table_key_size(key) sizeof *(key)
#endif

// Returns the number of the item with this key, or NONE.
#define table_find(table, key) table_find_untyped(&(table)->untyped, sizeof *(table)->items, key, table_key_size(key))

// Returns the number of the item with this key, which is added if it is new. A new item is zero after its key.
#define table_intern(table, key)                                                                                       \
    table_intern_untyped(&(table)->untyped, sizeof *(table)->items, key, table_key_size(key))

// Like table_intern(), but returns a pointer to the item, which is valid until the next insertion.
#define table_entry(table, key)                                                                                        \
    ((__typeof__((table)->items))table_entry_untyped(&(table)->untyped, sizeof *(table)->items, key,                   \
                                                     table_key_size(key)))

#define table_prefetch(table, key, stage)                                                                              \
    hash_index_prefetch(&(table)->untyped.index, hash_key(key, sizeof *(key)), stage, (table)->items,                  \
                        sizeof *(table)->items)

// Makes room for `more` items at once, which spares a large table from growing step by step.
#define table_reserve(table, more) table_reserve_untyped(&(table)->untyped, sizeof *(table)->items, more)

// Makes room for `total` items, but not in the index, whose room would be touched at once.
#define table_reserve_items(table, total)                                                                              \
    ((table)->items = vector_grow((table)->items, &(table)->untyped.capacity, total, sizeof *(table)->items))

// Drops the items that fail the condition, and so renumbers the rest. `key` names the member that is their key.
#define table_keep_if(item, table, key, condition)                                                                     \
    do {                                                                                                               \
        __typeof__(*(table)) kept_items = {0};                                                                         \
        for_each (item, table)                                                                                         \
            if (condition)                                                                                             \
                *table_entry(&kept_items, &item->key) = *item;                                                         \
        table_free(table);                                                                                             \
        *(table) = kept_items;                                                                                         \
    } while (0)

#define table_free(table) table_free_untyped(&(table)->untyped)

// Frees a local table when it goes out of scope.
#define AUTO_FREE_TABLE CLEANUP(table_free_untyped)

void table_reserve_untyped(struct table *table, size_t item_size, size_t more);
void table_free_untyped(void *any_table);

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
    hash_index_reserve(&table->index, 1);
    uint32_t hash = hash_key(key, key_size);
    struct hash_slot *slot = table_probe(table, item_size, key, key_size, hash);
    if (!slot->successor) {
        hash_index_fill(&table->index, slot, hash, table->count);
        table->items = vector_grow(table->items, &table->capacity, table->count + 1, item_size);
        memcpy(memset((char *)table->items + table->count++ * item_size, 0, item_size), key, key_size);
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
