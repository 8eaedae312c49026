#include "unwind/rule_cache.h"

static const struct unwind_rule *rule_of_shape(struct rule_cache *cache, const struct architecture *architecture,
                                               struct frame_shape shape)
{
    struct shaped_rule *known = table_entry(&cache->shaped_rules, &shape);
    if (known->rule)
        return known->rule;
    struct unwind_rule rule = architecture->frameless_rules[0];
    rule.cfa.offset += (int32_t)shape.size;
    if (shape.has_frame_pointer) {
        const struct register_rule saved[] = {
            rule.saved[0],
            {.kind = REGISTER_RULE_AT_OFFSET,
             .number = architecture->frame_pointer,
             .offset = -2 * architecture->word_size},
        };
        rule.cfa.number = architecture->frame_pointer;
        rule.saved = arena_copy(&cache->arena, saved, sizeof saved);
        rule.saved_count = COUNT_OF(saved);
    }
    return known->rule = arena_copy(&cache->arena, &rule, sizeof rule);
}

struct cached_rule rule_cache_compile(struct rule_cache *cache, const struct architecture *architecture,
                                      uint32_t number, uint64_t address)
{
    const struct module_map *map = cache->resolver->module_map;
    struct location location = cache->resolver->locations.items[number];
    // A location in JIT code is a whole function, whose rule varies with the address and so cannot be cached.
    if (location.kind == LOCATION_JIT && location.address != NONE) {
        const struct jit_function *function = module_map_jit_function(map, location);
        struct frame_shape shape = dotnet_frame_shape(architecture, function, address - function->start);
        if (shape.size != NONE)
            return (struct cached_rule){.rule = rule_of_shape(cache, architecture, shape)};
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

// Without Zydis, code that has no CFI is unwound by its frame pointers alone.
static const struct x86_decoder *decoder_of(struct rule_cache *cache)
{
#ifndef PERFLAME_STATIC
    struct error unused;
    if (!cache->has_sought_decoder)
        cache->decoder = x86_decoder_open("unwinding", &unused);
    cache->has_sought_decoder = true;
#endif
    return cache->decoder;
}

const struct unwind_rule *rule_cache_derive(struct rule_cache *cache, uint32_t number, bool is_exact)
{
    struct location location = cache->resolver->locations.items[number];
    if (location.kind != LOCATION_BINARY)
        return NULL;
    size_t known = cache->derived.count;
    struct derived_entry *entry = table_entry(&cache->derived, &number);
    struct binary *binary = cache->resolver->module_map->binaries.items[location.source];
    if (cache->derived.count > known && binary->code->machine == EM_X86_64 && binary->code->is_64 && decoder_of(cache))
        entry->rule = derive_rule(cache->decoder, binary, &table_entry(&cache->functions, &location.source)->ranges,
                                  location.address + !is_exact, !is_exact, &cache->arena);
    return entry->rule;
}

bool rule_cache_is_caller(struct rule_cache *cache, uint32_t number)
{
    struct location location = cache->resolver->locations.items[number];
    if (location.kind != LOCATION_BINARY)
        return location.kind == LOCATION_JIT || location.kind == LOCATION_UNPLACED;
    const struct binary *binary = cache->resolver->module_map->binaries.items[location.source];
    struct bytes before = elf_bytes_at(binary->code, location.address + 1 - X86_LONGEST_CALL);
    return rule_cache_get(cache, &x86_64_architecture, number, 0).rule->is_signal_frame ||
           x86_has_call_before(before, X86_LONGEST_CALL);
}

void rule_cache_free(struct rule_cache *cache)
{
    table_free(&cache->derived);
    for_each (entry, &cache->functions)
        vector_free(&entry->ranges.sorted);
    table_free(&cache->functions);
    free(cache->decoder);
    vector_free(&cache->rules);
    table_free(&cache->shaped_rules);
    arena_free(&cache->arena);
}
