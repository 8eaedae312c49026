// The text of /proc/kallsyms, or of System.map.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/vector.h"

struct kernel_symbol {
    uint64_t address;
    const char *name;
    const char *module; // "" for the kernel itself; neighbours share the pointer
    char type;          // as nm prints it
};

struct kallsyms {
    VECTOR(struct kernel_symbol) symbols; // without those at address 0
    size_t hidden_count;                  // of those
    struct arena arena;
};

// Lines that are not symbols are passed over.
void kallsyms_parse(struct kallsyms *kallsyms, struct bytes text);

// The address of one of the kernel's own symbols, or 0.
uint64_t kallsyms_address(const struct kallsyms *kallsyms, const char *name);

void kallsyms_free(struct kallsyms *kallsyms);
