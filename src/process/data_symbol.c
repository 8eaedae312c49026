#include "process/data_symbol.h"

#include "symbols/demangle.h"

#include <inttypes.h>

// Finds what must be added to an address in a mapping of the binary's code to get the binary's own address.
static bool find_shift(struct binary *binary, const struct mapping *mapping, uint64_t *shift)
{
    const struct elf *elf = binary_code(binary);
    for (size_t i = 0; elf && i < elf->segment_count; i++) {
        // A mapping starts at a page, which may be before its segment.
        uint64_t offset = MAX(mapping->offset, elf->segments[i].offset), distance = offset - mapping->offset, address;
        if (distance < mapping->end - mapping->start && binary_address_of(binary, offset, &address)) {
            *shift = address - (mapping->start + distance);
            return true;
        }
    }
    return false;
}

// Finds the binary whose code is the last before the address, and the address in that binary's terms.
static struct binary *find_binary(const struct module_map *module_map, uint32_t space, uint64_t *address)
{
    const struct tasks *tasks = module_map->tasks;
    struct range range = range_map_find(&tasks->spaces, space, *address);
    // `perf record --data` has the mappings of data too.
    for (;; range = range_map_find(&tasks->spaces, space, range.start - 1)) {
        const struct mapping *mapping = range.value == NONE ? NULL : &tasks->mappings.items[range.value];
        uint32_t number = mapping ? module_map->file_binaries.items[mapping->file] : NONE;
        uint64_t shift;
        if (number != NONE && find_shift(module_map->binaries.items[number], mapping, &shift)) {
            *address += shift;
            return module_map->binaries.items[number];
        }
        if (!range.start)
            return NULL;
    }
}

static bool is_loaded(const struct elf *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].type == PT_LOAD && address - elf->segments[i].address < elf->segments[i].memory_size)
            return true;
    return false;
}

static bool add_from_table(text_buffer *name, struct elf *elf, uint32_t type, uint64_t address)
{
    struct elf_symbol_table table = elf ? elf_symbols(elf, type) : (struct elf_symbol_table){0};
    for (size_t i = 1; i < table.count; i++) {
        struct elf_symbol symbol = elf_symbol_at(&table, i);
        bool covers =
            symbol.type == STT_OBJECT && symbol.section != SHN_UNDEF && address - symbol.address < symbol.size;
        const char *text = covers ? string_in(table.strings, symbol.name) : NULL;
        if (!text || !*text)
            continue;
        demangle(text, name);
        if (address != symbol.address)
            text_format(name, "+0x%" PRIx64, address - symbol.address);
        return true;
    }
    return false;
}

bool add_data_symbol(text_buffer *name, const struct module_map *module_map, uint32_t space, uint64_t address)
{
    struct binary *binary = find_binary(module_map, space, &address);
    return binary && is_loaded(binary_code(binary), address) &&
           (add_from_table(name, binary_code(binary), SHT_SYMTAB, address) ||
            add_from_table(name, binary_debug(binary), SHT_SYMTAB, address) ||
            add_from_table(name, binary_code(binary), SHT_DYNSYM, address));
}
