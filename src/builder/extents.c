#include "builder/extents.h"

#include "symbols/symtab_symbolizer.h"

void add_extents(struct profile *profile, uint32_t module, const struct symbol_query *query)
{
    if (profile->modules.items[module].kind != FRAME_USER || !query->binary->code)
        return;
    const struct elf_segment *first = elf_segment(query->binary->code, PT_LOAD);
    if (!first)
        return;
    profile->modules.items[module].base_address = first->address;
    AUTO_FREE struct code_symbol *ranges = symtab_function_ranges(query->binary, &query->addresses);
    for (size_t i = 0; i < query->addresses.count; i++) {
        struct extent *extent =
            table_entry(&profile->extents, (&(struct extent_key){query->addresses.items[i], module}));
        extent->start = ranges[i].start;
        extent->end = ranges[i].end;
    }
}
