// The unwind rule of each location, compiled when it is first needed. A cache serves one thread and one resolver.
#pragma once

#include "process/resolver.h"
#include "unwind/compact_rule.h"

struct cached_rule {
    const struct unwind_rule *rule; // lives as long as the cache
    struct compact_rule compact;
};

// Set `resolver`, and leave the rest zeroed.
struct rule_cache {
    struct resolver *resolver;
    VECTOR(struct cached_rule) rules; // by location; a NULL rule is not compiled yet
    struct arena arena;
};

// The slow path of rule_cache_get().
struct cached_rule rule_cache_compile(struct rule_cache *cache, const struct architecture *architecture,
                                      uint32_t number, uint64_t address);

// Returns the rule of the location that was found at `address`. Code without CFI gets the frame pointer rule.
static inline struct cached_rule rule_cache_get(struct rule_cache *cache, const struct architecture *architecture,
                                                uint32_t location, uint64_t address)
{
    return location < cache->rules.count && cache->rules.items[location].rule
               ? cache->rules.items[location]
               : rule_cache_compile(cache, architecture, location, address);
}

void rule_cache_free(struct rule_cache *cache);
