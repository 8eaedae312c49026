// The unwind rule of each location, compiled when it is first needed. A cache serves one thread and one resolver.
#pragma once

#include "process/resolver.h"
#include "unwind/compact_rule.h"
#include "unwind/derived_rule.h"
#include "unwind/dotnet.h"

struct cached_rule {
    const struct unwind_rule *rule; // lives as long as the cache
    struct compact_rule compact;
};

struct derived_entry {
    uint32_t location;
    const struct unwind_rule *rule;
};

struct binary_functions {
    uint32_t binary;
    struct function_ranges ranges;
};

// Set `resolver`, and leave the rest zeroed.
struct rule_cache {
    struct resolver *resolver;
    VECTOR(struct cached_rule) rules; // by location; a NULL rule is not compiled yet
    TABLE(struct derived_entry) derived;
    TABLE(struct binary_functions) functions; // of the binaries in which rules have been derived
    struct x86_decoder *decoder;              // NULL until it is needed, or if there is none
    bool has_sought_decoder;
    TABLE(struct shaped_rule {
        struct frame_shape shape;
        const struct unwind_rule *rule;
    }) shaped_rules;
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

// Returns a rule that is derived from the instructions, for a location that has the frame pointer rule; or NULL.
const struct unwind_rule *rule_cache_derive(struct rule_cache *cache, uint32_t number, bool is_exact);

// Whether a step by a derived rule may have led to this location, which lies just before the return address.
bool rule_cache_is_caller(struct rule_cache *cache, uint32_t location);

void rule_cache_free(struct rule_cache *cache);
