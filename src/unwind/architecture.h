// What unwinding must know about a processor. Registers are known by their DWARF numbers.
#pragma once

#include "base/cursor.h"

enum { REGISTER_COUNT = 33, NO_REGISTER = 255 };

struct architecture {
    uint16_t machine; // EM_*
    uint8_t word_size;
    uint8_t stack_pointer, frame_pointer, program_counter;
    uint8_t link_register; // NO_REGISTER if a call pushes the return address
    uint64_t address_mask; // takes the signature off a return address
    // By perf's number for a register.
    const uint8_t *registers;
    size_t register_count;
    uint64_t usual_register_mask; // what a recorder should ask for
    // For code that has pushed 0, or on x86-64 also 1 or 2, words since it was called, and has changed no register.
    const struct unwind_rule *frameless_rules;
    // Code that returns from a signal handler but has no CFI to say so, and where it finds the registers from 0 on.
    const char *signal_return;
    size_t signal_return_size, signal_context_offset;
};

extern const struct architecture x86_64_architecture, i386_architecture, aarch64_architecture;

// `name` is what uname said. Without it the register mask tells. NULL if we cannot unwind it.
const struct architecture *architecture_of(const char *name, uint64_t register_mask, bool is_32_bit);
const struct architecture *architecture_of_machine(uint16_t machine);
