#include "symbols/kallsyms.h"

#include "base/lines.h"

enum { TYPICAL_LINE_LENGTH = 36, MAX_NAME_LENGTH = 1 << 16 };

// Takes "[module]" off the end of the line.
static const char *read_module(struct kallsyms *kallsyms, struct cursor *line, const char *previous)
{
    const uint8_t *open = line->end[-1] == ']' ? memrchr(line->next, '[', cursor_left(line)) : NULL;
    if (!open)
        return "";
    size_t length = (size_t)(line->end - open) - 2;
    for (line->end = open; cursor_left(line) && is_blank(line->end[-1]);)
        line->end--;
    bool same = strlen(previous) == length && memcmp(previous, open + 1, length) == 0;
    return same ? previous : arena_copy(&kallsyms->arena, open + 1, length);
}

FLATTENED void kallsyms_parse(struct kallsyms *kallsyms, struct bytes text)
{
    *kallsyms = (struct kallsyms){0};
    vector_reserve(&kallsyms->symbols, text.size / TYPICAL_LINE_LENGTH);
    const char *module = "";
    struct cursor lines = lines_of(text);
    for (struct cursor line; next_line(&lines, &line);) {
        struct kernel_symbol symbol = {.address = read_hex_field(&line)};
        symbol.type = (char)read_u8(&line);
        if (!is_blank(read_u8(&line)))
            continue;
        skip_blanks(&line);
        if (!symbol.address) {
            kallsyms->hidden_count++;
            continue;
        }
        symbol.module = module = read_module(kallsyms, &line, module);
        symbol.name = (const char *)line.next;
        symbol.name_length = (uint32_t)MIN(cursor_left(&line), MAX_NAME_LENGTH);
        vector_push(&kallsyms->symbols, symbol);
    }
}

uint64_t kallsyms_address(const struct kallsyms *kallsyms, const char *name)
{
    size_t length = strlen(name);
    for_each (symbol, &kallsyms->symbols)
        if (symbol->name_length == length && kernel_symbol_is(symbol, name) && !*symbol->module)
            return symbol->address;
    return 0;
}

const struct kernel_symbol *kallsyms_function_at(const struct kallsyms *kallsyms, uint64_t address, uint64_t *end)
{
    const struct kernel_symbol *nearest = NULL;
    *end = UINT64_MAX;
    for_each (symbol, &kallsyms->symbols) {
        if (symbol->address > address)
            *end = MIN(*end, symbol->address);
        else if (!nearest || symbol->address > nearest->address ||
                 (symbol->address == nearest->address && symbol->type == 'T'))
            nearest = symbol;
    }
    if (!nearest || !strchr("tTwW", nearest->type) || address - nearest->address >= MAX_KERNEL_FUNCTION_SIZE)
        return NULL;
    // A module's last function has no symbol after it, so it is taken to end with the address's page.
    if (*end - nearest->address > MAX_KERNEL_FUNCTION_SIZE)
        *end = (address | 4095) + 1;
    return nearest;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
    vector_free(&kallsyms->symbols);
    arena_free(&kallsyms->arena);
}
