// Turns machine code into the text that people know from objdump. Zydis reads x86 and Capstone reads AArch64, and each
// is loaded when it is needed.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "object/elf.h"

struct disassembled {
    uint8_t length; // It is never 0, as bytes that are no instruction are passed over.
    bool is_call;
    bool is_jump; // with a condition or without
    bool goes_on; // The next instruction may follow this one.
    bool is_padding;
    uint64_t target;     // of a direct call or jump, which is then the last word of the text; otherwise 0
    uint64_t referenced; // the address of an operand that is relative to rip, or 0
};

struct disassembler {
    // Appends the text of the first instruction in `code`, which must not be empty.
    struct disassembled (*read)(struct disassembler *self, struct bytes code, uint64_t address, text_buffer *text);
    void (*close)(struct disassembler *self);
};

// These return NULL if the library is not installed, and the error says how to get it.
struct disassembler *x86_disassembler_open(bool is_64_bit, struct error *error);
struct disassembler *aarch64_disassembler_open(struct error *error);
