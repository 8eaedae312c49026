// Parses the text of /proc/kallsyms or System.map.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/vector.h"

// kallsyms has no sizes, and no function is this long.
enum { MAX_KERNEL_FUNCTION_SIZE = 1 << 20 };

struct kernel_symbol {
    uint64_t address;
    const char *name;   // in the text, so not terminated
    const char *module; // "" for the kernel itself; neighbours share the pointer
    uint32_t name_length;
    char type; // as nm prints it
};

struct kallsyms {
    VECTOR(struct kernel_symbol) symbols; // without those at address 0
    size_t hidden_count;                  // the symbols at address 0, which is how kptr_restrict hides them
    struct arena arena;
};

// Initialises the table, and ignores lines that are not symbols. The text must outlive the table.
void kallsyms_parse(struct kallsyms *kallsyms, struct bytes text);

static inline bool kernel_symbol_is(const struct kernel_symbol *symbol, const char *name)
{
    return symbol->name_length == strlen(name) && memcmp(symbol->name, name, strlen(name)) == 0;
}

// Returns the address of a symbol that is in no module, or 0.
uint64_t kallsyms_address(const struct kallsyms *kallsyms, const char *name);

// Returns the function that holds the address and sets `end` to where the next symbol lies, or returns NULL. It
// searches the whole table.
const struct kernel_symbol *kallsyms_function_at(const struct kallsyms *kallsyms, uint64_t address, uint64_t *end);

void kallsyms_free(struct kallsyms *kallsyms);
