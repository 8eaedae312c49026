// Maps from address ranges to values, in which a newer range replaces what it overlaps and old versions stay
// readable. A version is one integer, so a forked process shares its parent's mappings at no cost.
#pragma once

#include "base/vector.h"

// Holds the nodes of any number of versions. A zeroed one is ready.
struct range_maps {
    VECTOR(struct range_node) nodes;
    size_t frozen; // nodes up to this number may be part of a kept version
};

enum { EMPTY_RANGE_MAP = 0 };

struct range {
    uint64_t start, end;
    uint32_t value; // NONE in a gap
};

// Returns a new version in which the range has its value. `version` itself stays valid only if it has been kept.
uint32_t range_map_set(struct range_maps *maps, uint32_t version, struct range range);

// Keeps all the versions made so far.
static inline void range_maps_keep(struct range_maps *maps)
{
    maps->frozen = maps->nodes.count;
}

// Returns the part of a range, or the gap, that holds the address.
struct range range_map_find(const struct range_maps *maps, uint32_t version, uint64_t address);

// One version in a form that is faster to search.
typedef VECTOR(struct boundary) flat_range_map;

struct boundary {
    uint64_t address;
    uint32_t value; // up to the next one
};

// Appends the boundaries of a version to `flat`, which the caller frees with vector_free().
void range_map_flatten(const struct range_maps *maps, uint32_t version, flat_range_map *flat);

static inline uint32_t flat_range_map_find(const flat_range_map *flat, uint64_t address)
{
    size_t count = count_up_to(flat->items, flat->count, sizeof *flat->items, address);
    return count ? flat->items[count - 1].value : NONE;
}

void range_maps_free(struct range_maps *maps);

struct dated_value {
    uint64_t time;
    uint32_t value;
};

// Which version was current when. Times are added in ascending order.
typedef VECTOR(struct dated_value) history;

// Records a value from `time` on. If the last value has the same time, it is replaced.
void history_add(history *values, uint64_t time, uint32_t value);

static inline uint32_t history_at(const history *values, uint64_t time, uint32_t before_first)
{
    size_t count = count_up_to(values->items, values->count, sizeof *values->items, time);
    return count ? values->items[count - 1].value : before_first;
}
