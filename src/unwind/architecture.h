// What unwinding must know about a processor. Each has a file that fills in one struct architecture. Registers go by
// their DWARF numbers.
#pragma once

#include "base/cursor.h"

enum { REGISTER_COUNT = 33, NO_REGISTER = 255 };
_Static_assert(REGISTER_COUNT <= 64, "a set of registers is a mask of 64 bits");

struct architecture {
    uint16_t machine; // EM_*
    uint8_t word_size;
    uint8_t stack_pointer, frame_pointer, program_counter;
    uint8_t link_register; // NO_REGISTER if a call pushes the return address
    uint64_t address_mask; // takes the signature off a return address
    // The DWARF number of each register, by perf's number for it.
    const uint8_t *registers;
    size_t register_count;
    uint64_t usual_register_mask; // what a recorder should ask for
    // The rules for code that has changed no register since it was called, by how many words it has pushed: 0, or on
    // x86-64 up to 2.
    const struct unwind_rule *frameless_rules;
    // The code that returns from a signal handler without CFI to say so, where on the stack it finds the registers,
    // and their order there.
    const char *signal_return;
    size_t signal_return_size, signal_context_offset;
    const uint8_t *signal_registers;
    size_t signal_register_count;
};

extern const struct architecture x86_64_architecture, i386_architecture, aarch64_architecture;

// Returns the architecture that uname calls `name`, or NULL if we cannot unwind it. If `name` is NULL, the register
// mask decides.
const struct architecture *architecture_of(const char *name, uint64_t register_mask, bool is_32_bit);

// Returns the architecture of an ELF file's e_machine, or NULL.
const struct architecture *architecture_of_machine(uint16_t machine);
