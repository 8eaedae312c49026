#include "unwind/rule_cache.h"

struct cached_rule rule_cache_compile(struct rule_cache *cache, const struct architecture *architecture,
                                      uint32_t number, uint64_t address)
{
    const struct module_map *map = cache->resolver->module_map;
    struct location location = cache->resolver->locations.items[number];
    // A location in JIT code is a whole function, whose rule varies with the address and so cannot be cached.
    if (location.kind == LOCATION_JIT && location.address != NONE) {
        const struct jit_function *function = module_map_jit_function(map, location);
        return (struct cached_rule){
            .rule = rule_in_jit_code(architecture, function->name, address - function->start, function->size)};
    }
    if (location.kind != LOCATION_BINARY)
        return (struct cached_rule){.rule = &frame_pointer_rule};
    while (cache->rules.count <= number)
        vector_push(&cache->rules, (struct cached_rule){0});
    const struct unwind_rule *rule =
        rule_in_binary(architecture, map->binaries.items[location.source], location.address, &cache->arena);
    return cache->rules.items[number] = (struct cached_rule){rule, compact_rule_of(architecture, rule)};
}

void rule_cache_free(struct rule_cache *cache)
{
    vector_free(&cache->rules);
    arena_free(&cache->arena);
}
