#include "runtime/v8/builtins.h"

#include "base/sort.h"
#include "base/text.h"
#include "object/plt.h"
#include "symbols/binary.h"

enum { PAGE = 4096, RECHECKED_SIZE = 64 };

static enum v8_role role_of(const char *name)
{
    // The first match counts.
    static const struct {
        const char *start;
        enum v8_role role;
    } roles[] = {
        {"InterpreterEnterAt", V8_ROLE_HANDLER},
        {"InterpreterOnStackReplacement", V8_ROLE_HANDLER},
        {"BaselineOrInterpreterEnterAt", V8_ROLE_HANDLER},
        {"Interpreter", V8_ROLE_PLUMBING},
        {"Baseline", V8_ROLE_PLUMBING},
        {"JSConstructStubGeneric", V8_ROLE_PLUMBING},
        {"DeoptimizationEntry", V8_ROLE_DEOPTIMIZER},
    };
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (starts_with(name, roles[i].start))
            return roles[i].role;
    return V8_ROLE_VISIBLE;
}

static void read_symbols(struct v8_builtins *builtins)
{
    static const char prefix[] = "Builtins_";
    struct elf_symbol_table table = elf_symbols(builtins->binary->code, SHT_SYMTAB);
    uint64_t first_handler = UINT64_MAX;
    for (size_t i = 0; i < table.count; i++) {
        struct elf_symbol symbol = elf_symbol_at(&table, i);
        const char *name = string_in(table.strings, symbol.name);
        if (!name || !starts_with(name, prefix))
            continue;
        name += strlen(prefix);
        vector_push(&builtins->sorted,
                    (struct v8_builtin){symbol.address, symbol.address + symbol.size, role_of(name)});
        if (equal_strings(name, "WideHandler"))
            first_handler = symbol.address;
    }
    vector_sort_by_number(&builtins->sorted);
    // The handlers come last. Their names would not do, since some other builtins' names end in "Handler" too.
    for_each (builtin, &builtins->sorted)
        if (builtin->start >= first_handler)
            builtin->role = V8_ROLE_HANDLER;
}

void v8_builtins_init(struct v8_builtins *builtins, struct binary *binary)
{
    *builtins = (struct v8_builtins){.binary = binary};
    read_symbols(builtins);
    const struct elf_section *text = elf_section(binary->code, ".text");
    if (builtins->sorted.count) {
        builtins->start = builtins->sorted.items[0].start;
        builtins->end = vector_last(&builtins->sorted)->end;
    } else if (text) {
        builtins->start = text->address / PAGE * PAGE; // Where V8 makes copies, it aligns the builtins to a page.
        builtins->end = text->address + text->size;
    }
    builtins->end = MIN(builtins->end, builtins->start + elf_bytes_at(binary->code, builtins->start).size);
}

void v8_builtins_free(struct v8_builtins *builtins)
{
    vector_free(&builtins->sorted);
    table_free(&builtins->sites);
}

bool v8_builtins_is_dispatch(const struct v8_builtins *builtins, uint64_t address)
{
    static const char dispatch[] = "\x4b\x8b\x0c\xd7\xff\xd1"; // mov (%r15,%r10,8), %rcx; call *%rcx
    return bytes_start_with(elf_bytes_at(builtins->binary->code, address - strlen(dispatch)), dispatch);
}

static enum v8_role role_at(const struct v8_builtins *builtins, uint64_t address)
{
    if (builtins->sorted.count) {
        const struct v8_builtin *sorted = builtins->sorted.items;
        return sorted[count_up_to(sorted, builtins->sorted.count, sizeof *sorted, address) - 1].role;
    }
    // Compiled C++ has call frame information. A return address may lie just past its function.
    struct frame_description description;
    if (binary_find_frame(builtins->binary, address, &description) ||
        binary_find_frame(builtins->binary, address - 1, &description) ||
        plt_section_at(builtins->binary->code, address))
        return V8_ROLE_NONE;
    return v8_builtins_is_dispatch(builtins, address) ? V8_ROLE_PLUMBING : V8_ROLE_UNKNOWN;
}

struct v8_site v8_builtins_site(struct v8_builtins *builtins, uint64_t address)
{
    if (address < builtins->start || address >= builtins->end)
        return (struct v8_site){.address = address};
    size_t known = builtins->sites.count;
    struct v8_site *site = table_entry(&builtins->sites, &address);
    if (builtins->sites.count > known) {
        site->role = role_at(builtins, address);
        // A handler's frames tell by themselves whose they are.
        if (site->role == V8_ROLE_DEOPTIMIZER)
            site->shape.kind = V8_SHAPE_LOST;
        else if (site->role != V8_ROLE_NONE && site->role != V8_ROLE_HANDLER)
            site->shape = v8_shape_in_builtin(builtins->binary->code, address);
    }
    return *site;
}

// A copy starts at the start of a page.
static uint64_t find_original(const struct v8_builtins *builtins, const struct remote *memory, uint64_t page)
{
    uint8_t copy[PAGE];
    struct bytes all = elf_bytes_at(builtins->binary->code, builtins->start);
    if (!remote_read(memory, page, copy, sizeof copy))
        return 0;
    for (uint64_t offset = 0; builtins->start + offset < builtins->end; offset += PAGE)
        if (memcmp(all.data + offset, copy, MIN(sizeof copy, builtins->end - builtins->start - offset)) == 0)
            return builtins->start + offset;
    return 0;
}

static bool is_still_copy(const struct v8_builtins *builtins, const struct remote *memory, struct v8_copied_page page)
{
    uint8_t copy[RECHECKED_SIZE];
    struct bytes original = bytes_slice(elf_bytes_at(builtins->binary->code, page.original), 0, sizeof copy);
    // The memory of a process that has ended holds nothing else either.
    return !remote_read(memory, page.page, copy, sizeof copy) ||
           (original.data && memcmp(original.data, copy, sizeof copy) == 0);
}

uint64_t v8_builtins_original(const struct v8_builtins *builtins, v8_copied_pages *pages, const struct remote *memory,
                              uint64_t address)
{
    size_t known = pages->count;
    struct v8_copied_page *page = table_entry(pages, &(uint64_t){address - address % PAGE});
    if (pages->count > known || (page->original && !is_still_copy(builtins, memory, *page)))
        page->original = find_original(builtins, memory, page->page);
    return page->original ? page->original + address % PAGE : 0;
}
