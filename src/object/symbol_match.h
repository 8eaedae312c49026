// Finds the symbol of each of a sorted list of addresses in one pass over unsorted symbols. A profile hits few of a
// large binary's symbols, so this is much less work than sorting them.
#pragma once

#include "object/elf.h"

struct symbol {
    uint64_t start, end; // equal if the size is unknown
    const char *name;    // NULL for no symbol
    bool is_local;
};

struct symbol_match {
    const uint64_t *addresses;
    size_t count;
    // For each address, of the symbols that start between the previous address and it:
    struct symbol *nearest, *farthest; // the one that starts last, and the one that ends last
    size_t last_index;
};

void symbol_match_init(struct symbol_match *match, const uint64_t *addresses, size_t count);

// Of aliases, the one with the most public name wins, whatever the order.
void symbol_match_offer(struct symbol_match *match, struct symbol symbol);

// False if offering a symbol of unknown size would change nothing.
bool symbol_match_wants_label(struct symbol_match *match, uint64_t start);

// NULL unless the symbol names code.
const char *code_symbol_name(struct elf *elf, const struct elf_symbol_table *table, struct elf_symbol symbol);

// Offers the code symbols of a table. Returns false if the file has none of that type.
bool symbol_match_offer_table(struct symbol_match *match, struct elf *elf, uint32_t type);

// Returns one symbol per address, to free(). A symbol of unknown size is given to all addresses up to the next symbol.
struct symbol *symbol_match_finish(struct symbol_match *match);
