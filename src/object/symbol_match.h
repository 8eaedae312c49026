// Finds the symbol of each of a sorted list of addresses in one pass over unsorted symbols. A profile hits few of a
// large binary's symbols, so this is much less work than sorting them.
#pragma once

#include "base/vector.h"
#include "object/elf.h"

struct code_symbol {
    uint64_t start, end; // equal if the size is unknown
    const char *name;    // NULL for no symbol
    bool is_local, is_weak;
};

typedef VECTOR(struct code_symbol) code_symbol_vector;

struct symbol_match {
    const uint64_t *addresses;
    size_t count;
    // For each address, of the symbols that start between the previous address and it:
    struct code_symbol *nearest, *farthest; // the one that starts last, and the one that ends last
    // The range of the addresses is cut into slices of 2^`shift` bytes.
    uint64_t lowest, highest;
    unsigned shift;
    uint32_t *slices; // the number of addresses below each
    // If this is set, it gets the symbols that have lost to another of the same place and size.
    code_symbol_vector *twins;
};

// Borrows the sorted addresses until symbol_match_finish().
void symbol_match_init(struct symbol_match *match, const uint64_t *addresses, size_t count);

// Offers a symbol, whose name is borrowed. Among aliases the most public name wins, in whatever order they come.
void symbol_match_offer(struct symbol_match *match, struct code_symbol symbol);

// Returns false if offering a symbol without a size at `start` would change nothing.
bool symbol_match_wants_unsized(const struct symbol_match *match, uint64_t start);

// Returns the name of a symbol, or NULL if it does not name code.
const char *code_symbol_name(struct elf *elf, const struct elf_symbol_table *table, struct elf_symbol symbol);

// Offers the code symbols of a table. Returns false if the file has none of that type.
bool symbol_match_offer_table(struct symbol_match *match, struct elf *elf, uint32_t type);

// Frees the match, and returns one symbol for each address, as an array to free(). A symbol without a size is given to
// all addresses up to the next symbol.
struct code_symbol *symbol_match_finish(struct symbol_match *match);
