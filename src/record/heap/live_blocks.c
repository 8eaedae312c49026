#include "record/heap/live_blocks.h"

#include <unistd.h>

static void log_release(struct live_blocks *live, const struct live_block *block, uint64_t weight, uint64_t time)
{
    if (block->sample)
        vector_push(live->log, (struct heap_entry){HEAP_ENTRY_RELEASE, live->pid, time, block->sample, weight});
}

// A table cannot remove items, so it is rebuilt when most of them are dead.
static void drop_dead_blocks(struct live_blocks *live)
{
    enum { SPARE = 1024 };
    if (live->blocks.count <= 2 * live->live_count + SPARE)
        return;
    __typeof__(live->blocks) kept = {0};
    for_each (block, &live->blocks)
        if (block->time)
            *table_entry(&kept, &block->address) = *block;
    table_free(&live->blocks);
    live->blocks = kept;
}

void live_blocks_release(struct live_blocks *live, uint64_t address, uint64_t time)
{
    uint32_t number = table_find(&live->blocks, &address);
    struct live_block *block = number == NONE ? NULL : &live->blocks.items[number];
    if (!block || !block->time || block->time > time)
        return;
    log_release(live, block, block->weight, time);
    block->time = 0;
    live->live_count--;
    drop_dead_blocks(live);
}

void live_blocks_add(struct live_blocks *live, struct live_block block)
{
    live_blocks_release(live, block.address, block.time);
    struct live_block *entry = table_entry(&live->blocks, &block.address);
    live->live_count += !entry->time;
    *entry = block;
}

static uint64_t in_whole_pages(uint64_t size)
{
    uint64_t page = (uint64_t)getpagesize();
    return (size + page - 1) / page * page;
}

// Returns the part of a mapping between two addresses, with its share of the weight. It may be empty.
static struct live_block part_of(struct live_block mapping, uint64_t start, uint64_t end)
{
    struct live_block part = mapping;
    part.address = MAX(start, mapping.address);
    end = MIN(end, mapping.address + mapping.size);
    part.size = end - MIN(end, part.address);
    part.weight = (uint64_t)((unsigned __int128)mapping.weight * part.size / mapping.size);
    return part;
}

static void insert_mapping(struct live_blocks *live, size_t index, struct live_block mapping)
{
    vector_reserve(&live->mappings, 1);
    struct live_block *place = live->mappings.items + index;
    memmove(place + 1, place, (live->mappings.count++ - index) * sizeof *place);
    *place = mapping;
}

static size_t count_mappings_below(const struct live_blocks *live, uint64_t address)
{
    return count_below(live->mappings.items, live->mappings.count, sizeof *live->mappings.items, address);
}

bool live_blocks_unmap(struct live_blocks *live, uint64_t address, uint64_t size, uint64_t time)
{
    uint64_t end = address + in_whole_pages(size);
    bool was_mapped = false;
    for (size_t i = count_mappings_below(live, end); i-- > 0;) {
        struct live_block *place = &live->mappings.items[i], whole = *place;
        if (whole.address + whole.size <= address)
            break;
        if (whole.time > time)
            continue;
        was_mapped |= !whole.is_reserved;
        struct live_block head = part_of(whole, 0, address), tail = part_of(whole, end, UINT64_MAX);
        log_release(live, &whole, whole.weight - head.weight - tail.weight, time);
        memmove(place, place + 1, (--live->mappings.count - i) * sizeof *place);
        if (tail.size)
            insert_mapping(live, i, tail);
        if (head.size)
            insert_mapping(live, i, head);
    }
    return was_mapped;
}

void live_blocks_add_mapping(struct live_blocks *live, struct live_block mapping)
{
    mapping.size = in_whole_pages(mapping.size);
    if (mapping.address + mapping.size <= mapping.address)
        return;
    live_blocks_unmap(live, mapping.address, mapping.size, mapping.time);
    insert_mapping(live, count_mappings_below(live, mapping.address), mapping);
}

// Gives the properties of `range` to its parts that are mapped, and differ from it in being reserved. Returns their
// weight.
static uint64_t convert_parts(struct live_blocks *live, struct live_block range)
{
    AUTO_FREE VECTOR(struct live_block) parts = {0};
    range.size = in_whole_pages(range.size);
    uint64_t weight = 0, end = range.address + range.size;
    for (size_t i = end > range.address ? count_mappings_below(live, end) : 0; i-- > 0;) {
        const struct live_block *old = &live->mappings.items[i];
        if (old->address + old->size <= range.address)
            break;
        if (old->is_reserved != range.is_reserved && old->time <= range.time)
            vector_push(&parts, part_of(range, old->address, old->address + old->size));
    }
    for_each (part, &parts) {
        live_blocks_add_mapping(live, *part);
        weight += part->weight;
    }
    return weight;
}

uint64_t live_blocks_commit(struct live_blocks *live, struct live_block range)
{
    range.is_reserved = false;
    return convert_parts(live, range);
}

void live_blocks_decommit(struct live_blocks *live, struct live_block range)
{
    range.is_reserved = true;
    convert_parts(live, range);
}

void live_blocks_free(struct live_blocks *live)
{
    table_free(&live->blocks);
    vector_free(&live->mappings);
    live->live_count = 0;
}
