#include "builder/disassembly.h"

#include "base/sort.h"
#include "builder/frames.h"
#include "builder/machine_code.h"
#include "object/disassembler.h"
#include "object/plt.h"
#include "symbols/demangle.h"
#include "symbols/symbolizer.h"
#include "symbols/symtab_symbolizer.h"

#include <inttypes.h>

struct decoded_instruction {
    struct disassembled form;
    const char *text;
    const struct code_block *block;
};

struct disassembly {
    struct listing *listing;
    struct profile *profile;
    uint32_t module;
    struct machine_code code;
    VECTOR(struct decoded_instruction) decoded; // beside the listing's instructions
    struct plt_targets slots;
    number_vector referenced;               // the addresses of operands, sorted
    struct code_symbol *referenced_symbols; // beside those, or NULL
    struct arena arena;
};

// JIT code is listed where the jitdump has it, but what it refers to outside itself is given as it was in memory.
static struct disassembled decode(struct disassembler *disassembler, const struct code_block *block, struct bytes code,
                                  uint64_t address, text_buffer *text)
{
    text_cut(text, 0);
    struct disassembled form = disassembler->read(disassembler, code, address, text);
    uint64_t operand = form.target ? form.target : form.referenced;
    if (!block->jit || !operand || (operand >= block->start && operand < block->end))
        return form;
    text_cut(text, 0);
    return disassembler->read(disassembler, code, address - block->start + block->jit->start, text);
}

static void decode_block(struct disassembly *work, struct disassembler *disassembler, const struct code_block *block)
{
    struct cursor code = cursor_over(block->bytes, false);
    AUTO_FREE text_buffer text = {0};
    for (uint64_t address = block->start; address < block->end && cursor_left(&code);) {
        struct disassembled form =
            decode(disassembler, block, (struct bytes){code.next, cursor_left(&code)}, address, &text);
        vector_push(&work->decoded,
                    (struct decoded_instruction){form, arena_copy_string(&work->arena, text.items), block});
        vector_push(&work->listing->instructions,
                    (struct listed_instruction){address, form.length, .goes_on = form.goes_on,
                                                .jumps_indirectly = form.is_jump && !form.target && !form.referenced,
                                                .is_padding = form.is_padding});
        cursor_skip(&code, form.length);
        address += form.length;
    }
}

static void add_bare_address(struct disassembly *work, uint64_t address)
{
    vector_push(&work->decoded, (struct decoded_instruction){0});
    vector_push(&work->listing->instructions, (struct listed_instruction){address, .size = 1});
}

// `disassembler` is NULL if the code cannot be read.
static void decode_functions(struct disassembly *work, struct disassembler *disassembler,
                             const number_vector *addresses)
{
    struct listing *listing = work->listing;
    size_t next = 0;
    for_each (sampled, addresses) {
        uint64_t address = *sampled - listing->slide;
        for (; disassembler && next < work->code.blocks.count && work->code.blocks.items[next].start <= address;
             next++) {
            const struct listed_instruction *last =
                listing->instructions.count ? vector_last(&listing->instructions) : NULL;
            if (!last || work->code.blocks.items[next].start >= last->address + last->size)
                decode_block(work, disassembler, &work->code.blocks.items[next]);
        }
        if (listing_find(listing, address) == NONE)
            add_bare_address(work, address);
    }
}

static uint32_t chain_of(struct disassembly *work, const struct address_frames *names)
{
    struct profile *profile = work->profile;
    uint32_t chain = EMPTY_STACK;
    for (uint32_t i = 0; i <= names->inlined_count; i++) {
        const struct source_frame *source = i ? &names->inlined[i - 1] : &names->function;
        struct frame frame = {profile_string(profile, source->name), work->module,
                              profile_string(profile, source->file), source->line, .inlined = i > 0};
        chain = stack_push(&work->listing->chains, chain, table_intern(&profile->frames, &frame));
    }
    return chain;
}

// A jitdump tells no inlined calls, so this is a single frame.
static uint32_t jit_chain_of(struct disassembly *work, const struct jit_function *function, uint64_t position,
                             const struct load_options *options)
{
    struct jit_line line = jit_table_line_at(work->code.jit, position);
    AUTO_FREE text_buffer name = {0};
    add_jit_frame_name(&name, function->name, options);
    return chain_of(work, &(struct address_frames){
                              .function = {.name = text_string(&name), .file = line.file, .line = line.number}});
}

// Returns where a call or a jump leads, if it goes there directly or through a slot of the global offset table.
static struct plt_target destination_of(struct disassembly *work, struct disassembled form)
{
    if (work->code.binary && form.referenced && (form.is_call || form.is_jump))
        return got_target_at(&work->slots, work->code.binary->code, form.referenced);
    return (struct plt_target){.resolver = form.target};
}

static const struct address_frames *answer_for(const struct symbol_query *query, uint64_t address)
{
    return &query->names[count_below(query->addresses.items, query->addresses.count, sizeof address, address)];
}

static void sort_uniquely(number_vector *addresses)
{
    vector_sort_by_number(addresses);
    uint64_t previous = 0;
    vector_keep_if(address, addresses, *address != previous && (previous = *address));
}

static void find_referenced_symbols(struct disassembly *work)
{
    for_each (decoded, &work->decoded)
        if (decoded->form.referenced)
            vector_push(&work->referenced, decoded->form.referenced);
    sort_uniquely(&work->referenced);
    if (work->referenced.count && work->code.binary)
        work->referenced_symbols = symtab_referenced_symbols(work->code.binary, &work->referenced);
}

// A slot of the global offset table has no symbol, and is named after what it points to.
static void add_referenced_name(struct disassembly *work, text_buffer *text, uint64_t address)
{
    struct code_symbol symbol =
        work->referenced_symbols[count_below(work->referenced.items, work->referenced.count, sizeof address, address)];
    if (!symbol.name)
        symbol =
            (struct code_symbol){address, .name = got_target_at(&work->slots, work->code.binary->code, address).name};
    if (!symbol.name)
        return;
    AUTO_FREE char *unversioned = format_string("%.*s", (int)strcspn(symbol.name, "@"), symbol.name);
    text_add(text, " <");
    demangle(unversioned, text);
    if (address > symbol.start)
        text_format(text, "+0x%" PRIx64, address - symbol.start);
    text_add(text, ">");
}

static void add_destination(struct disassembly *work, text_buffer *text, const struct decoded_instruction *decoded,
                            const struct symbol_query *query)
{
    struct plt_target destination = destination_of(work, decoded->form);
    uint64_t address = destination.resolver;
    const char *name = !address            ? NULL
                       : work->code.binary ? answer_for(query, address + work->listing->slide)->function.name
                                           : machine_code_name_at(&work->code, decoded->block, address);
    if (decoded->form.referenced)
        text_format(text, "  # %" PRIx64, decoded->form.referenced);
    if (decoded->form.is_jump && address >= decoded->block->start && listing_find(work->listing, address) != NONE) {
        text_format(text, " <+0x%" PRIx64 ">", address - decoded->block->start);
    } else if (destination.name) {
        text_add(text, " <");
        demangle(destination.name, text);
        text_add(text, ">");
    } else if (name) {
        text_format(text, " <%s>", name);
    } else if (decoded->form.referenced && work->referenced_symbols) {
        add_referenced_name(work, text, decoded->form.referenced);
    }
}

static void describe_instructions(struct disassembly *work, const struct load_options *options)
{
    struct listing *listing = work->listing;
    struct symbol_query query = {.binary = work->code.binary};
    for (size_t i = 0; i < work->decoded.count; i++) {
        vector_push(&query.addresses, listing->instructions.items[i].address + listing->slide);
        uint64_t destination = destination_of(work, work->decoded.items[i].form).resolver;
        if (destination)
            vector_push(&query.addresses, destination + listing->slide);
    }
    sort_uniquely(&query.addresses);
    AUTO_FREE struct arena *arenas = allocate(options->jobs, sizeof *arenas);
    symbolize_queries(&query, query.binary != NULL, work->profile->modules.items[work->module].kernel,
                      (struct symbol_query_options){options->inlined, true, options->jobs, &options->progress}, arenas);
    AUTO_FREE text_buffer text = {0};
    for_each (decoded, &work->decoded) {
        struct listed_instruction *instruction = &listing->instructions.items[decoded - work->decoded.items];
        if (query.binary && instruction->address + listing->slide)
            instruction->chain = chain_of(work, answer_for(&query, instruction->address + listing->slide));
        if (!decoded->text)
            continue;
        if (decoded->block->jit)
            instruction->chain = jit_chain_of(work, decoded->block->jit, instruction->address, options);
        text_cut(&text, 0);
        text_add(&text, decoded->text);
        add_destination(work, &text, decoded, &query);
        instruction->text = profile_string(work->profile, text.items);
    }
    for (unsigned job = 0; job < options->jobs; job++)
        arena_free(&arenas[job]);
    vector_free(&query.addresses);
}

static void link_jumps(struct disassembly *work)
{
    for (size_t i = 0; i < work->decoded.count; i++) {
        struct disassembled form = work->decoded.items[i].form;
        work->listing->instructions.items[i].target =
            form.is_jump && form.target ? listing_find(work->listing, form.target) : NONE;
    }
}

bool disassemble(struct listing *listing, struct profile *profile, uint32_t module, const number_vector *addresses,
                 const struct load_options *options, struct error *error)
{
    *listing = (struct listing){0};
    stack_tree_init(&listing->chains);
    vector_reserve(&listing->instructions, addresses->count);
    struct disassembly work = {listing, profile, module,
                               .code = machine_code_find(&profile->modules.items[module], addresses)};
    listing->slide = work.code.slide;
    uint16_t machine = work.code.machine;
    struct disassembler *disassembler = NULL;
    if (machine == EM_X86_64 || machine == EM_386 || machine == EM_AARCH64) {
        disassembler = machine == EM_AARCH64 ? aarch64_disassembler_open(error)
                                             : x86_disassembler_open(machine == EM_X86_64, error);
        if (!disassembler) {
            machine_code_free(&work.code);
            return false;
        }
    }
    decode_functions(&work, disassembler, addresses);
    link_jumps(&work);
    find_referenced_symbols(&work);
    describe_instructions(&work, options);
    if (disassembler)
        disassembler->close(disassembler);
    vector_free(&work.decoded);
    vector_free(&work.slots.slots);
    vector_free(&work.referenced);
    free(work.referenced_symbols);
    arena_free(&work.arena);
    machine_code_free(&work.code);
    return true;
}
