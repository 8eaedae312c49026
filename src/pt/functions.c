#include "pt/functions.h"

#include "base/text.h"
#include "object/plt.h"

// Hand-written code has functions within functions, and any code has aliases.
enum { MOST_NESTED = 32 };

static void add_symbols(struct function_index *index, struct elf *elf, uint32_t type)
{
    struct elf_symbol_table table = elf_symbols(elf, type);
    for (size_t i = 1; i < table.count; i++) {
        struct elf_symbol symbol = elf_symbol_at(&table, i);
        const char *name = code_symbol_name(elf, &table, symbol);
        struct function_bounds bounds = {symbol.address, symbol.address + symbol.size, name};
        if (name && symbol.size)
            vector_push(&index->sized, bounds);
        else if (name)
            vector_push(&index->unsized, bounds);
    }
}

static int compare_bounds(const void *first, const void *second)
{
    const struct function_bounds *a = first, *b = second;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->end, b->end);
}

static void load_binary(struct function_index *index, struct binary *binary)
{
    struct elf *code = binary_code(binary);
    add_symbols(index, code, SHT_SYMTAB);
    if (!index->sized.count)
        add_symbols(index, binary_debug(binary), SHT_SYMTAB);
    if (!index->sized.count) {
        add_symbols(index, code, SHT_DYNSYM);
        add_symbols(index, binary->mini_debug, SHT_SYMTAB);
    }
    vector_sort(&index->sized, compare_bounds);
    vector_sort(&index->unsized, compare_bounds);
}

#define count_from(functions, address)                                                                                 \
    count_up_to((functions)->items, (functions)->count, sizeof(struct function_bounds), address)

// A symbol without a size reaches to the next symbol.
static struct function_bounds unsized_symbol_at(const struct function_index *index, uint64_t address)
{
    size_t unsized = count_from(&index->unsized, address), sized = count_from(&index->sized, address);
    if (!unsized || (sized && index->sized.items[sized - 1].start >= index->unsized.items[unsized - 1].start))
        return (struct function_bounds){0};
    return (struct function_bounds){
        .start = index->unsized.items[unsized - 1].start,
        .end = MIN(unsized < index->unsized.count ? index->unsized.items[unsized].start : UINT64_MAX,
                   sized < index->sized.count ? index->sized.items[sized].start : UINT64_MAX),
    };
}

struct function_bounds function_in_binary(struct function_index *index, struct binary *binary, uint64_t address)
{
    if (once_begin(&index->loaded)) {
        load_binary(index, binary);
        once_end(&index->loaded);
    }
    size_t count = count_from(&index->sized, address);
    for (size_t i = count; i > 0 && count - i < MOST_NESTED; i--) {
        struct function_bounds bounds = index->sized.items[i - 1];
        bounds.end = MIN(bounds.end, count < index->sized.count ? index->sized.items[count].start : UINT64_MAX);
        if (bounds.end > address)
            return bounds;
    }
    const struct elf_section *section = plt_section_at(binary->code, address);
    if (section) {
        uint64_t size = plt_x86_stub_size(binary->code, section), start = address - (address - section->address) % size;
        return (struct function_bounds){start, start + size, NULL};
    }
    struct function_bounds symbol = unsized_symbol_at(index, address);
    struct frame_description description;
    if (binary_find_frame(binary, address, &description)) {
        // The FDE of a signal trampoline starts a byte early, for the sake of unwinders.
        uint64_t start = description.start + (description.is_signal_frame && address > description.start);
        return symbol.start >= start ? (struct function_bounds){symbol.start, MIN(symbol.end, description.end), NULL}
                                     : (struct function_bounds){start, description.end, NULL};
    }
    section = elf_code_section_at(binary->code, address);
    return section && symbol.start >= section->address ? symbol : (struct function_bounds){0};
}

struct function_bounds function_in_kernel(struct function_index *index, struct kernel *kernel, uint64_t address)
{
    if (once_begin(&index->loaded)) {
        const struct kallsyms_source *source = kernel_kallsyms(kernel);
        for (size_t i = 0; source && i < source->table.symbols.count; i++) {
            const struct kernel_symbol *symbol = &source->table.symbols.items[i];
            uint64_t start = symbol->address + (*symbol->module ? 0 : source->slide);
            const char *name = arena_copy(&index->kernel_names, symbol->name, symbol->name_length);
            vector_push(&index->unsized, (struct function_bounds){start, start, name});
        }
        vector_sort(&index->unsized, compare_bounds);
        once_end(&index->loaded);
    }
    return unsized_symbol_at(index, address);
}

static uint16_t traits_of_name(const char *name)
{
    static const struct {
        const char *name;
        uint16_t trait;
    } known[] = {
        {"setjmp", TRAIT_SETJMP},        {"sigsetjmp", TRAIT_SETJMP},
        {"getcontext", TRAIT_SETJMP},    {"longjmp", TRAIT_UNWINDER},
        {"longjmp_chk", TRAIT_UNWINDER}, {"longjmp_cancel", TRAIT_UNWINDER},
        {"setcontext", TRAIT_UNWINDER},  {"libunwind_Registers_x86_64_jumpto", TRAIT_UNWINDER},
        {"clone", TRAIT_CLONE},          {"clone3", TRAIT_CLONE},
    };
    const char *plain = name + strspn(name, "_"), *cold = strstr(name, ".cold");
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (equal_strings(plain, known[i].name))
            return known[i].trait;
    return cold && (!cold[5] || cold[5] == '.') ? TRAIT_COLD
           : starts_with(name, "_Unwind_")      ? TRAIT_UNWINDER
           : equal_strings(name, "__schedule")  ? TRAIT_SCHEDULER
           : equal_strings(name, "__switch_to") ? TRAIT_SWITCH
                                                : 0;
}

uint16_t function_traits(const struct function_index *index, uint64_t start)
{
    uint16_t traits = 0;
    for (size_t i = count_from(&index->sized, start); i > 0 && index->sized.items[i - 1].start == start; i--)
        traits |= traits_of_name(index->sized.items[i - 1].name);
    for (size_t i = count_from(&index->unsized, start); i > 0 && index->unsized.items[i - 1].start == start; i--)
        traits |= traits_of_name(index->unsized.items[i - 1].name);
    return traits;
}

void function_index_free(struct function_index *index)
{
    vector_free(&index->sized);
    vector_free(&index->unsized);
    arena_free(&index->kernel_names);
}
