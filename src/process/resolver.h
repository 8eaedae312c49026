// Resolves a process's address at some time to its location. A resolver caches the answers and numbers the locations,
// for one thread.
#pragma once

#include "process/location.h"
#include "process/module_map.h"

// The version of a process's own JIT table, and of the table that it has inherited.
struct jit_versions {
    uint32_t own, inherited;
};

// One process's view of memory at one moment. Locations do not depend on `time`, so the rest can be a cache's key.
struct address_space {
    uint32_t pid, version;
    struct jit_versions jit;
    uint64_t time;
};

// Whether a jitdump makes the address space depend on the time. Otherwise only a change of mappings changes it.
static inline bool has_timed_code(const struct address_space *space)
{
    return space->jit.own != LATEST_JIT_VERSION || space->jit.inherited != LATEST_JIT_VERSION;
}

// An address space with a resolver's number for it, which stays the same as long as nothing in the space changes.
struct space_view {
    struct address_space space;
    uint32_t number; // from 1
};

enum { CACHE_WAYS = 4, CACHED_RANGES = 128 };

// The cached addresses that share a hash, the most recently used first.
struct resolver_bucket {
    struct cached_location {
        uint64_t address;
        uint32_t view, location;
    } ways[CACHE_WAYS];
};

_Static_assert(sizeof(struct resolver_bucket) == 64, "a lookup touches one cache line");

// Others may read `module_map` and `locations`. The rest is private.
struct resolver {
    struct module_map *module_map;
    TABLE(struct location) locations;
    TABLE(struct address_space) views; // with a time of 0
    struct resolver_bucket *cache;
    unsigned cache_bits;
    // An address that the cache lacks mostly lies in the same mapping as a neighbour did.
    struct cached_range {
        struct range range;
        uint32_t view;
    } ranges[CACHED_RANGES];
};

// `sample_count` sizes the cache, and may be 0. The map must outlive the resolver. A zeroed resolver may be freed.
void resolver_init(struct resolver *resolver, struct module_map *module_map, uint64_t sample_count);
void resolver_forget(struct resolver *resolver); // Empties the cache, as is needed after a JIT table has grown.
void resolver_free(struct resolver *resolver);

// Returns a process's address space at some time. That of an unknown process is empty.
struct address_space address_space_at(const struct module_map *module_map, uint32_t pid, uint64_t time);

// Resolves an address without a cache, on any thread. It cannot fail: a bad address is LOCATION_UNMAPPED.
struct location module_map_resolve(const struct module_map *module_map, const struct address_space *space,
                                   uint64_t address);

// Numbers an address space for this resolver's lookups.
static inline struct space_view resolver_view(struct resolver *resolver, struct address_space space)
{
    struct address_space key = {space.pid, space.version, space.jit, 0};
    return (struct space_view){space, table_intern(&resolver->views, &key) + 1};
}

// Returns the number of a location, which need not have an address.
static inline uint32_t resolver_intern(struct resolver *resolver, struct location location)
{
    return table_intern(&resolver->locations, &location);
}

// The slow path of resolver_lookup().
uint32_t resolver_search(struct resolver *resolver, const struct space_view *view, uint64_t address);

struct location_query {
    struct space_view view;
    uint64_t address;
};

// Puts up to LOOKUP_BATCH_SIZE addresses into the cache, much faster than resolver_lookup() would one by one.
void resolver_prepare(struct resolver *resolver, const struct location_query *const *queries, size_t count);

// Returns the place of an address in the cache, for prefetching.
static inline struct resolver_bucket *resolver_bucket(const struct resolver *resolver, uint64_t address)
{
    return &resolver->cache[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - resolver->cache_bits)];
}

// Returns the number of an address's location in `locations`.
static inline uint32_t resolver_lookup(struct resolver *resolver, const struct space_view *view, uint64_t address)
{
    const struct cached_location *last = resolver_bucket(resolver, address)->ways;
    return last->address == address && last->view == view->number ? last->location
                                                                  : resolver_search(resolver, view, address);
}
