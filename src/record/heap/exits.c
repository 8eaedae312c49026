#include "record/heap/exits.h"

#include "base/table.h"
#include "base/text.h"
#include "object/plt.h"
#include "record/trace/probe_sites.h"

// Every call of these would trap if their own exits were probed.
static const char *const fill_names[] = {"memset", "memcpy", "memmove"};

// It follows the flow of control, and so needs no bounds of functions, which a stripped musl lacks.
struct exit_search {
    const struct x86_decoder *decoder;
    struct binary *binary;
    struct allocator_exits *exits;
    uint64_t fill_addresses[COUNT_OF(fill_names)];
    struct plt_targets plt;
    number_vector pending;
    TABLE(uint64_t) visited;
};

uint64_t allocator_symbol(struct elf *elf, const char *name)
{
    bool is_static = elf_symbols(elf, SHT_DYNSYM).count <= 1 || !elf_segment(elf, PT_DYNAMIC);
    return elf_symbol_address(elf, is_static ? SHT_SYMTAB : SHT_DYNSYM, name);
}

static bool is_first_visit(struct exit_search *search, uint64_t address)
{
    size_t count = search->visited.count;
    return table_intern(&search->visited, &address) == count;
}

static bool is_fill(const struct exit_search *search, struct plt_target target)
{
    for (size_t i = 0; i < COUNT_OF(fill_names); i++)
        if (target.name ? equal_strings(target.name, fill_names[i]) : target.resolver == search->fill_addresses[i])
            return true;
    return false;
}

// A target without a name has its address as `resolver`.
static void follow_jump(struct exit_search *search, uint64_t address, enum x86_flow flow, struct plt_target target)
{
    if (!target.name && !target.resolver)
        return;
    if (!is_fill(search, target))
        vector_push(&search->pending,
                    target.name ? allocator_symbol(search->binary->code, target.name) : target.resolver);
    else if (flow != X86_CONDITIONAL)
        vector_push(&search->exits->fills, address);
}

// A jump table leads to places that only a sweep of the whole function finds.
static void add_swept_exits(struct exit_search *search, uint64_t start)
{
    struct function_sites sites;
    if (!function_sites_find(search->decoder, search->binary, start, start, &sites))
        for_each (site, &sites.exits)
            vector_push(&search->pending, site->address);
    vector_free(&sites.exits);
}

// Decodes from the address until control cannot go on to the next instruction.
static void walk(struct exit_search *search, uint64_t address)
{
    struct elf *elf = search->binary->code;
    struct frame_description function;
    bool is_described = binary_find_frame(search->binary, address, &function);
    while ((!is_described || address < function.end) && is_first_visit(search, address)) {
        struct bytes code = elf_bytes_at(elf, address);
        struct x86_effect effect;
        struct x86_instruction instruction = x86_decode_effect(search->decoder, code, address, &effect);
        enum x86_flow flow = instruction.flow;
        // Zeros may follow a call that never returns, and would put the decoder out of step with the next function.
        if (flow == X86_INVALID || effect.traps || (instruction.length > 1 && !code.data[0] && !code.data[1]))
            return;
        if (flow == X86_RETURN)
            vector_push(&search->exits->returns, address);
        else if (flow == X86_JUMP || flow == X86_CONDITIONAL)
            follow_jump(search, address, flow,
                        plt_section_at(elf, instruction.target) ? plt_target_at(&search->plt, elf, instruction.target)
                                                                : (struct plt_target){.resolver = instruction.target});
        else if (effect.jumps_through_got)
            follow_jump(search, address, flow, got_target_at(&search->plt, elf, effect.fixed_address));
        else if (flow == X86_INDIRECT_JUMP && is_described)
            add_swept_exits(search, function.start);
        if (flow == X86_RETURN || flow == X86_JUMP || flow == X86_INDIRECT_JUMP)
            return;
        address += instruction.length;
    }
}

void allocator_exits_find(const struct x86_decoder *decoder, struct binary *binary, const number_vector *entries,
                          struct allocator_exits *exits)
{
    *exits = (struct allocator_exits){0};
    struct exit_search search = {decoder, binary, .exits = exits};
    for (size_t i = 0; i < COUNT_OF(fill_names); i++)
        search.fill_addresses[i] = allocator_symbol(binary->code, fill_names[i]);
    for_each (entry, entries)
        vector_push(&search.pending, *entry);
    for (size_t i = 0; i < search.pending.count; i++)
        if (search.pending.items[i])
            walk(&search, search.pending.items[i]);
    vector_free(&search.plt.slots);
    vector_free(&search.pending);
    table_free(&search.visited);
}

void allocator_exits_free(struct allocator_exits *exits)
{
    vector_free(&exits->returns);
    vector_free(&exits->fills);
}
