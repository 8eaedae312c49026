// The stubs through which a binary calls into other libraries. They have no symbols.
#pragma once

#include "base/vector.h"
#include "object/elf.h"

// A zeroed one is ready; it is filled on first use.
struct plt_targets {
    bool loaded;
    VECTOR(struct elf_relocation) slots; // by address
};

struct plt_target {
    const char *name;  // or NULL, and then perhaps
    uint64_t resolver; // the address of the indirect function that picks the target
};

// The section of stubs that holds the address, or NULL.
const struct elf_section *plt_section_at(const struct elf *elf, uint64_t address);

uint64_t x86_stub_size(const struct elf *elf, const struct elf_section *section);

struct plt_target plt_target_at(struct plt_targets *targets, struct elf *elf, uint64_t address);
