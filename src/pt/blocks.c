#include "pt/blocks.h"

enum { MOST_BLOCKS = 1 << 20 };

void block_cache_init(struct block_cache *cache, struct traced_code *code, const struct x86_decoder *decoder)
{
    *cache = (struct block_cache){.code = code, .decoder = decoder};
    cache->recent = allocate(1 << RECENT_BLOCK_BITS, sizeof *cache->recent);
    // No block has the number 0.
    table_intern(&cache->known, (&(struct block_key){0, NONE}));
    vector_push(&cache->links, (struct block_links){0});
}

void block_cache_free(struct block_cache *cache)
{
    free(cache->recent);
    table_free(&cache->views);
    table_free(&cache->origins);
    table_free(&cache->known);
    vector_free(&cache->links);
    arena_free(&cache->arena);
}

void block_cache_trim(struct block_cache *cache)
{
    if (cache->known.count + cache->views.count < MOST_BLOCKS)
        return;
    block_cache_free(cache);
    block_cache_init(cache, cache->code, cache->decoder);
}

void block_cache_enter(struct block_cache *cache, uint32_t pid, uint64_t time, bool is_64_bit)
{
    cache->space = address_space_at(cache->code->module_map, pid, pt_moment(cache->code->trace, time));
    cache->is_64_bit = is_64_bit;
    cache->view =
        1 + table_intern(&cache->views, (&(struct block_view){pid, cache->space.version, is_64_bit, cache->space.jit}));
}

bool block_cache_follow_pokes(struct block_cache *cache, uint64_t time)
{
    const struct pt_trace *trace = cache->code->trace;
    size_t count = count_up_to(trace->pokes.items, trace->pokes.count, sizeof(struct text_poke), time);
    if (count == cache->poke_count)
        return false;
    cache->poke_count = count;
    memset(cache->recent, 0, sizeof *cache->recent << RECENT_BLOCK_BITS);
    return true;
}

static struct pt_block *decode_block(struct block_cache *cache, const struct address_space *space, uint64_t address)
{
    struct code_excerpt code;
    read_code(cache->code, space, cache->poke_count, address, &code);
    uint8_t lengths[LONGEST_CODE];
    uint16_t count = 0;
    size_t size = 0;
    bool sets_stack = false;
    struct x86_instruction last = {.flow = X86_NO_BRANCH};
    while (last.flow == X86_NO_BRANCH && size < MIN(code.size, LONGEST_CODE - X86_LONGEST_INSTRUCTION) &&
           address + size < code.function_end) {
        last = x86_decode(cache->decoder, (struct bytes){code.bytes + size, code.size - size}, address + size,
                          cache->is_64_bit);
        if (last.length)
            lengths[count++] = last.length;
        size += last.length;
        sets_stack |= last.sets_stack;
        // A call to the next instruction only fetches its address, and the processor does not trace it as a call.
        if (last.flow == X86_CALL && last.target == address + size)
            last.flow = X86_NO_BRANCH;
    }
    // An interrupt may come before the bad instruction does.
    unsigned ending = !count                     ? (code.is_code && !code.size ? BLOCK_MISSING : X86_INVALID)
                      : last.flow == X86_INVALID ? X86_NO_BRANCH
                                                 : last.flow;
    struct pt_block *block = arena_allocate(&cache->arena, sizeof *block + count);
    *block = (struct pt_block){.instructions = count,
                               .ending = (uint8_t)ending,
                               .sets_stack = sets_stack,
                               .place = code.place,
                               .address = address,
                               .end = address + size,
                               .target = last.target};
    memcpy(block->lengths, lengths, count);
    return block;
}

struct pt_block *find_block(struct block_cache *cache, uint64_t address)
{
    const struct module_map *module_map = cache->code->module_map;
    const struct tasks *tasks = module_map->tasks;
    struct address_space space = space_holding(cache->code, cache->space, address);
    struct block_origin origin = {range_map_find(&tasks->spaces, space.version, address).value, NONE, cache->is_64_bit,
                                  0};
    if (space.pid == KERNEL_PID) {
        origin.poke_count = (uint32_t)cache->poke_count + 1;
    } else if (origin.mapping == NONE ||
               module_map->file_binaries.items[tasks->mappings.items[origin.mapping].file] == NONE) {
        origin.jit_function = intern_function(cache->code, module_map_resolve(module_map, &space, address));
    }
    struct block_key key = {address, table_intern(&cache->origins, &origin)};
    struct known_block *known = table_entry(&cache->known, &key);
    if (!known->block) {
        struct pt_block *block = known->block = decode_block(cache, &space, address);
        block->number = (uint32_t)cache->links.count;
        block->origin = (uint32_t)key.origin;
        vector_push(&cache->links, (struct block_links){.instructions = block->instructions, .ending = block->ending});
    }
    return known->block;
}

struct pt_block *link_block(struct block_cache *cache, const struct pt_block *block, bool taken)
{
    struct pt_block *next = block_at(cache, taken ? block->target : block->end);
    bool is_call = block->ending == X86_CALL || block->ending == X86_INDIRECT_CALL;
    bool is_plain =
        is_call ? !taken || next->place.traits & TRAIT_START : next->place.function == block->place.function;
    if (is_plain && next->origin == block->origin)
        cache->links.items[block->number].next[taken] = next->number;
    return next;
}
