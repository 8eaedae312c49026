// Finds the targets of PLT stubs, through which a binary calls other libraries. The stubs have no symbols.
#pragma once

#include "base/vector.h"
#include "object/elf.h"

// A cache of one file's relocations, for one thread. A zeroed cache is ready. The caller frees `slots`.
struct plt_targets {
    bool loaded;
    VECTOR(struct elf_relocation) slots; // by address
};

struct plt_target {
    const char *name;  // or NULL
    uint64_t resolver; // without a name, the address of the indirect function that picks the target, or 0
};

// Returns the section of stubs that holds the address, or NULL. `elf` may be NULL.
const struct elf_section *plt_section_at(const struct elf *elf, uint64_t address);

// Returns the size in bytes of each stub in such a section.
uint64_t plt_x86_stub_size(const struct elf *elf, const struct elf_section *section);

// Returns the target of the x86 or AArch64 stub at the address. It is zeroed if the target is unknown.
struct plt_target plt_target_at(struct plt_targets *targets, struct elf *elf, uint64_t address);

// Returns the function that a slot of an x86-64 global offset table holds. One without a name is given as `resolver`.
struct plt_target got_target_at(struct plt_targets *targets, struct elf *elf, uint64_t slot);
