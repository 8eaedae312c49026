// Reads Go's function table, .gopclntab. The Go runtime needs it for tracebacks, so stripped binaries still have it.
#pragma once

#include "object/symbol_match.h"

// It borrows from the ELF file. A zeroed table is empty.
struct go_table {
    struct elf *elf;
    uint32_t magic;
    uint64_t count, text; // Entries count from the address `text`.
    size_t entry_size;    // of a function's address in the table
    struct bytes names, programs, functions;
};

struct go_function {
    uint64_t start, end;
    const char *name;
    bool is_outermost;    // A goroutine's or a thread's stack begins with it.
    bool switches_stacks; // It writes to the stack pointer, so its frame cannot be found from that.
    uint32_t frame_sizes; // the offset of its program in the table
};

// The result is empty unless the file has a table from Go 1.16 or later.
struct go_table go_table_of(struct elf *elf);

// Reads the function of this number, which is below `count`. Returns false if its entry is damaged.
bool go_table_read(const struct go_table *table, uint64_t index, struct go_function *function);

// Offers the table's functions to the match.
void go_table_offer(const struct go_table *table, struct symbol_match *match);

// Returns false if no function holds the address.
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);

// Returns how many bytes x86 code has put on the stack at an address in the function, or NONE if that is not known.
uint32_t go_frame_size(const struct go_table *table, const struct go_function *function, uint64_t address);

bool is_go_binary(const struct elf *elf);
