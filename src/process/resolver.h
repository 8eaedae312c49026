// Resolves a process's address at some time to its location. A resolver caches the answers and numbers the locations,
// for one thread.
#pragma once

#include "process/location.h"
#include "process/module_map.h"

// Of a process's JIT table, and of the one that names what it has inherited.
struct jit_versions {
    uint32_t own, inherited;
};

// One process's view of memory at one moment. Sites do not depend on `time`, so the rest can be a cache's key.
struct address_space {
    uint32_t pid, version;
    struct jit_versions jit;
    uint64_t time;
};

// If not, only a change of mappings changes the address space.
static inline bool has_timed_code(const struct address_space *space)
{
    return space->jit.own != LATEST_JIT_VERSION || space->jit.inherited != LATEST_JIT_VERSION;
}

// An address space with a finder's number for it, which is the same for as long as nothing in it changes.
struct space_view {
    struct address_space space;
    uint32_t number; // from 1
};

enum { CACHE_WAYS = 4 };

// The addresses that share a hash, the last used first. It is one cache line.
struct resolver_bucket {
    struct cached_location {
        uint64_t address;
        uint32_t view, location;
    } ways[CACHE_WAYS];
};

// One thread's sites.
struct resolver {
    struct module_map *module_map;
    TABLE(struct location) locations;
    TABLE(struct address_space) views; // with a time of 0
    struct resolver_bucket *cache;
    unsigned cache_bits;
};

void resolver_init(struct resolver *resolver, struct module_map *module_map, uint64_t sample_count);
void resolver_forget(struct resolver *resolver); // what lies at each address, after a JIT table has grown
void resolver_free(struct resolver *resolver);

struct address_space address_space_at(const struct module_map *module_map, uint32_t pid, uint64_t time);

// Without a cache, from any thread.
struct location module_map_resolve(const struct module_map *module_map, const struct address_space *space,
                                   uint64_t address);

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

static inline struct resolver_bucket *resolver_bucket(const struct resolver *resolver, uint64_t address)
{
    return &resolver->cache[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - resolver->cache_bits)];
}

static inline uint32_t resolver_lookup(struct resolver *resolver, const struct space_view *view, uint64_t address)
{
    const struct cached_location *last = resolver_bucket(resolver, address)->ways;
    return last->address == address && last->view == view->number ? last->location
                                                                  : resolver_search(resolver, view, address);
}
