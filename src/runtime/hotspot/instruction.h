// Splits an x86-64 instruction into its fields. That is enough to follow what generated code does to the stack, and
// unlike object/x86_decoder.h it needs no library.
#pragma once

#include "base/cursor.h"

// The general registers, as instructions number them.
enum x86_register { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R12 = 12, R13, R14, R15, X86_REGISTER_COUNT };

// An opcode after 0F has the first of these added. All with a longer escape, VEX or EVEX count as the second.
enum { OPCODE_ESCAPED = 0x100, OPCODE_VECTOR = 0x200 };

enum operand_kind {
    OPERAND_NONE,
    OPERAND_REGISTER, // `base` itself
    OPERAND_BASED,    // the memory at `base` plus `displacement`
    OPERAND_MEMORY,   // any other memory
};

struct instruction {
    uint16_t opcode;
    uint8_t length;
    bool is_wide;                     // Its operands have 64 bits.
    uint8_t reg, extension;           // ModRM's middle field, as a register and as a part of the opcode
    enum operand_kind operand;        // ModRM's other operand
    uint8_t base;                     // without ModRM, the register in the opcode's low bits
    uint64_t displacement, immediate; // These are sign-extended.
};

// Decodes the instruction at the cursor. Returns false if it is cut short, or is none that a compiler runs past.
bool instruction_decode(struct cursor code, struct instruction *instruction);

static inline bool instruction_is_call(const struct instruction *instruction)
{
    return instruction->opcode == 0xe8 || (instruction->opcode == 0xff && instruction->extension == 2);
}
