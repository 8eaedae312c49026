// Finds the machine code of the functions at some addresses: in an ELF file, a jitdump, or the kernel's memory.
#pragma once

#include "profile/profile.h"
#include "runtime/perf_map/jit_table.h"
#include "symbols/kernel.h"

// A function, or one part of it.
struct code_block {
    uint64_t start, end;
    struct bytes bytes;             // from `start` on; they may end before `end` or after it
    const struct jit_function *jit; // or NULL
};

struct machine_code {
    uint16_t machine;                 // as in ELF; EM_NONE if nothing was found
    uint64_t slide;                   // a frame's address, minus the same in the blocks
    VECTOR(struct code_block) blocks; // by address
    // At most one of these is set, and names the code.
    struct binary *binary;
    const struct jit_table *jit;
    const struct kallsyms *kallsyms;
    struct arena arena;
};

// Takes the sorted addresses of frames, in a module of a profile that has kept its inputs. An address whose code
// cannot be read gets no block.
struct machine_code machine_code_find(const struct module *module, const number_vector *addresses);

// For code without a binary, returns the name of the function in memory to which a block refers, or NULL.
const char *machine_code_name_at(struct machine_code *code, const struct code_block *from, uint64_t address);

void machine_code_free(struct machine_code *code);
