#include "symbols/symtab_symbolizer.h"

#include "base/sort.h"
#include "object/plt.h"
#include "object/x86_encoding.h"
#include "symbols/demangle.h"
#include "symbols/folded.h"

// Returns whether the symbols are complete, as opposed to only the exported ones.
static bool offer_file_symbols(struct binary *binary, struct symbol_match *match)
{
    struct elf *code = binary_code(binary), *debug = binary_debug(binary);
    if (symbol_match_offer_table(match, code, SHT_SYMTAB) ||
        (debug != code && symbol_match_offer_table(match, debug, SHT_SYMTAB)))
        return true;
    symbol_match_offer_table(match, code, SHT_DYNSYM);
    bool has_mini_debug = symbol_match_offer_table(match, binary->mini_debug, SHT_SYMTAB);
    go_table_offer(&binary->go, match);
    return binary->go.count || has_mini_debug;
}

// Whether x86 code that starts at `start` leads on to `address`. It ends at a return or a jump that no branch passes.
static bool flows_to(const struct elf *code, uint64_t start, uint64_t address)
{
    enum { LONGEST_FUNCTION = 1 << 14, RET = 0xc3, SHORT_JUMP = 0xeb, JUMP = 0xe9 };
    struct cursor rest = cursor_over(elf_bytes_at(code, start), false);
    struct x86_encoding instruction;
    for (uint64_t next = start, farthest = start;
         address - start < LONGEST_FUNCTION && x86_split(rest, &instruction);) {
        cursor_skip(&rest, instruction.length);
        if ((next += instruction.length) > address)
            return true;
        if (x86_is_conditional_jump(&instruction) || instruction.opcode == SHORT_JUMP)
            farthest = MAX(farthest, next + (uint64_t)instruction.immediate);
        if (farthest < next &&
            (instruction.opcode == RET || instruction.opcode == SHORT_JUMP || instruction.opcode == JUMP))
            break;
    }
    return false;
}

// A symbol without a size reaches to the end of its section, or to the start of another function. In a stripped file
// that function may have no symbol, so there the code must show it.
static bool unsized_symbol_reaches(struct binary *binary, const struct code_symbol *symbol, uint64_t address,
                                   bool complete)
{
    const struct elf_section *section = elf_code_section_at(binary->code, address);
    struct frame_description description;
    if (binary_find_frame(binary, address, &description))
        return description.start <= symbol->start;
    bool is_x86 = binary->code->machine == EM_X86_64 || binary->code->machine == EM_386;
    return section && symbol->start >= section->address &&
           (complete || (is_x86 && flows_to(binary->code, symbol->start, address)));
}

// A symbol that is to be named after the function that starts at another address.
struct alias {
    uint64_t address;
    struct code_symbol *symbol;
    const char *suffix;
};

typedef VECTOR(struct alias) alias_vector;

static void name_aliases(struct binary *binary, alias_vector *aliases, struct arena *arena)
{
    if (!aliases->count)
        return;
    vector_sort_by_number(aliases);
    AUTO_FREE number_vector addresses = {0};
    for_each (alias, aliases)
        vector_push(&addresses, alias->address);
    struct symbol_match match;
    symbol_match_init(&match, addresses.items, addresses.count);
    offer_file_symbols(binary, &match);
    struct code_symbol *symbols = symbol_match_finish(&match), *found = symbols;
    for_each (alias, aliases) {
        if (found->name && *found->name && found->start == alias->address)
            alias->symbol->name =
                arena_format(arena, "%.*s%s", (int)strcspn(found->name, "@"), found->name, alias->suffix);
        found++;
    }
    free(symbols);
}

static void name_stubs(struct binary *binary, const uint64_t *addresses, size_t count, struct code_symbol *symbols,
                       alias_vector *aliases, struct arena *arena)
{
    struct plt_targets targets = {0};
    for (size_t i = 0; i < count; i++) {
        const struct elf_section *section =
            symbols[i].end > addresses[i] ? NULL : plt_section_at(binary->code, addresses[i]);
        if (!section)
            continue;
        struct plt_target target = plt_target_at(&targets, binary->code, addresses[i]);
        // Of the two symbols at a resolver, the indirect function is the more public.
        if (target.resolver)
            vector_push(aliases, (struct alias){target.resolver, &symbols[i], "@plt"});
        const char *name = target.resolver ? NULL : target.name;
        symbols[i] =
            (struct code_symbol){addresses[i], addresses[i] + 1,
                                 name && *name ? arena_format(arena, "%s@plt", name) : section->name, .is_local = true};
    }
    vector_free(&targets.slots);
}

static struct code_symbol *match_file(struct symbol_query *query, const uint64_t *addresses, struct arena *arena)
{
    struct binary *binary = query->binary;
    size_t count = query->addresses.count;
    struct symbol_match match;
    symbol_match_init(&match, addresses, count);
    AUTO_FREE code_symbol_vector twins = {0};
    match.twins = &twins;
    query->has_symbols = offer_file_symbols(binary, &match);
    struct code_symbol *symbols = symbol_match_finish(&match);
    vector_sort_by_number(&twins);
    for (size_t i = 0; twins.count && i < count; i++) {
        if (symbols[i].name)
            query->names[i].folded = i && symbols[i].name == symbols[i - 1].name
                                         ? query->names[i - 1].folded
                                         : folded_functions_of(binary->code, &symbols[i], &twins, arena);
        query->has_folded_functions |= query->names[i].folded != NULL;
    }
    AUTO_FREE alias_vector aliases = {0};
    name_stubs(binary, addresses, count, symbols, &aliases, arena);
    for (size_t i = 0; i < count; i++) {
        struct frame_description description;
        if (symbols[i].name && symbols[i].start == symbols[i].end &&
            !unsized_symbol_reaches(binary, &symbols[i], addresses[i], query->has_symbols))
            symbols[i].name = NULL;
        bool inside = !symbols[i].name && binary_find_frame(binary, addresses[i], &description);
        if (symbols[i].name || !(inside || binary_find_frame(binary, addresses[i] + 1, &description)))
            continue;
        query->names[i].function_start = description.start;
        // No call precedes the address to which a signal handler or a coroutine returns, so one less is outside its
        // function.
        if (description.is_signal_frame || !inside)
            vector_push(&aliases, (struct alias){addresses[i] + 1, &symbols[i], ""});
    }
    name_aliases(binary, &aliases, arena);
    return symbols;
}

static struct code_symbol *match_kallsyms(struct symbol_query *query, struct kernel *kernel, struct arena *arena)
{
    struct symbol_match match;
    symbol_match_init(&match, query->addresses.items, query->addresses.count);
    query->kallsyms = kernel_offer_symbols(kernel, query->binary, &match, arena);
    query->has_symbols = query->kallsyms != NULL;
    struct code_symbol *symbols = symbol_match_finish(&match);
    for (size_t i = 0; i < query->addresses.count; i++)
        if (symbols[i].start != symbols[i].end ||
            query->addresses.items[i] - symbols[i].start > MAX_KERNEL_FUNCTION_SIZE)
            symbols[i].name = NULL;
    return symbols;
}

// rustc signs .comment, which survives stripping.
static const char *language_of_file(struct elf *elf)
{
    struct bytes comment = elf_named_data(elf, ".comment");
    return is_go_binary(elf)                                                              ? "Go"
           : comment.size && memmem(comment.data, comment.size, "rustc", strlen("rustc")) ? "Rust"
                                                                                          : NULL;
}

void symtab_symbolize(struct symbol_query *query, struct kernel *kernel, const uint64_t *file_addresses,
                      struct arena *arena)
{
    enum binary_kind kind = query->binary->identity.kind;
    if (!file_addresses && kind != BINARY_KERNEL && kind != BINARY_KERNEL_MODULE)
        return;
    AUTO_FREE struct code_symbol *symbols =
        file_addresses ? match_file(query, file_addresses, arena) : match_kallsyms(query, kernel, arena);
    query->language = file_addresses ? language_of_file(query->binary->code) : NULL;
    for (size_t i = 0; i < query->addresses.count; i++) {
        const char *name = symbols[i].name;
        if (!name || !*name)
            continue;
        if (!query->language && (!i || name != symbols[i - 1].name))
            query->language = language_of_symbol(name);
        query->names[i].function.name = name;
    }
}

void symtab_demangle(struct address_frames *answers, size_t count, struct arena *arena)
{
    AUTO_FREE text_buffer text = {0};
    const char *previous = NULL, *name = NULL;
    for (struct address_frames *answer = answers; answer < answers + count; answer++) {
        if (!answer->function.name)
            continue;
        if (answer->function.name != previous) {
            previous = answer->function.name;
            text_cut(&text, 0);
            demangle(previous, &text);
            name = arena_copy_string(arena, text.items);
        }
        answer->function.name = answer->folded ? answer->folded->joined : name;
    }
}

struct code_symbol *symtab_function_ranges(struct binary *binary, const number_vector *addresses)
{
    enum { AARCH64_STUB_SIZE = 16 };
    struct symbol_match match;
    symbol_match_init(&match, addresses->items, addresses->count);
    bool is_complete = offer_file_symbols(binary, &match);
    struct code_symbol *ranges = symbol_match_finish(&match);
    // Backwards, so that a symbol without a size reaches to the last of its addresses.
    for (size_t i = addresses->count; i-- > 0;) {
        uint64_t address = addresses->items[i];
        struct code_symbol *range = &ranges[i];
        const struct elf_section *stubs = plt_section_at(binary->code, address);
        struct frame_description description;
        if (range->name && address < range->end)
            continue;
        if (stubs) {
            uint64_t size =
                binary->code->machine == EM_AARCH64 ? AARCH64_STUB_SIZE : plt_x86_stub_size(binary->code, stubs);
            range->start = address - (address - stubs->address) % size;
            range->end = range->start + size;
        } else if (binary_find_frame(binary, address, &description)) {
            *range = (struct code_symbol){description.start, .end = description.end};
        } else if (range->name && unsized_symbol_reaches(binary, range, address, is_complete)) {
            range->end = i + 1 < addresses->count && range[1].start == range->start ? range[1].end : address + 1;
        } else {
            *range = (struct code_symbol){0};
        }
    }
    return ranges;
}

// Returns false if the file has no table of that type.
static bool offer_variables(struct symbol_match *match, struct elf *elf, uint32_t type)
{
    struct elf_symbol_table table = elf_symbols(elf, type);
    for (size_t i = 1; i < table.count; i++) {
        struct elf_symbol symbol = elf_symbol_at(&table, i);
        const char *name = symbol.type == STT_OBJECT && symbol.section != SHN_UNDEF && symbol.section != SHN_ABS
                               ? string_in(table.strings, symbol.name)
                               : NULL;
        if (name && *name)
            symbol_match_offer(match, (struct code_symbol){symbol.address, symbol.address + symbol.size, name,
                                                           symbol.binding == STB_LOCAL, symbol.binding == STB_WEAK});
    }
    return table.count > 1;
}

struct code_symbol *symtab_referenced_symbols(struct binary *binary, const number_vector *addresses)
{
    struct symbol_match match;
    symbol_match_init(&match, addresses->items, addresses->count);
    offer_file_symbols(binary, &match);
    if (!offer_variables(&match, binary->code, SHT_SYMTAB) &&
        !offer_variables(&match, binary_debug(binary), SHT_SYMTAB))
        offer_variables(&match, binary->code, SHT_DYNSYM);
    struct code_symbol *symbols = symbol_match_finish(&match);
    // What merely follows a symbol, as a string constant does, is no part of it.
    for (size_t i = 0; i < addresses->count; i++)
        if (addresses->items[i] != symbols[i].start && addresses->items[i] >= symbols[i].end)
            symbols[i].name = NULL;
    return symbols;
}
