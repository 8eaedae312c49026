// Splits an x86-64 instruction into its fields. That is enough to follow what generated code does to the stack, and
// unlike x86_decoder.h it needs no library.
#pragma once

#include "base/cursor.h"

enum { X86_LONGEST_INSTRUCTION = 15, X86_LONGEST_CALL = 8, X86_REGISTER_COUNT = 16 };

// The general registers, as instructions number them.
enum x86_register {
    X86_RAX,
    X86_RCX,
    X86_RDX,
    X86_RBX,
    X86_RSP,
    X86_RBP,
    X86_RSI,
    X86_RDI,
    X86_R8,
    X86_R9,
    X86_R10,
    X86_R11,
    X86_R12,
    X86_R13,
    X86_R14,
    X86_R15,
    X86_RIP,
    X86_NO_REGISTER = 255
};

static inline uint8_t x86_dwarf_number(enum x86_register number)
{
    static const uint8_t numbers[X86_REGISTER_COUNT] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    return numbers[number];
}

// An opcode after 0F has the first of these added. All with a longer escape, VEX or EVEX count as the second.
enum { X86_OPCODE_ESCAPED = 0x100, X86_OPCODE_VECTOR = 0x200 };

enum x86_operand {
    X86_OPERAND_NONE,
    X86_OPERAND_REGISTER, // `base` itself
    X86_OPERAND_BASED,    // the memory at the general register `base` plus `displacement`
    X86_OPERAND_MEMORY,   // any other memory, whose `base` may also be X86_RIP or X86_NO_REGISTER
};

struct x86_encoding {
    uint16_t opcode;
    uint8_t length;
    bool is_wide;                    // Its operands have 64 bits.
    uint8_t reg, extension;          // ModRM's middle field, as a register and as a part of the opcode
    enum x86_operand operand;        // ModRM's other operand
    uint8_t base;                    // without ModRM, the register in the opcode's low bits
    int64_t displacement, immediate; // The immediate of a branch is its distance.
};

// Splits the instruction at the cursor. Returns false if it is cut short or invalid, or if it traps.
bool x86_split(struct cursor code, struct x86_encoding *instruction);

static inline bool x86_is_call(const struct x86_encoding *instruction)
{
    return instruction->opcode == 0xe8 || (instruction->opcode == 0xff && instruction->extension == 2);
}

static inline bool x86_is_indirect_jump(const struct x86_encoding *instruction)
{
    return instruction->opcode == 0xff && instruction->extension == 4;
}

static inline bool x86_is_conditional_jump(const struct x86_encoding *instruction)
{
    return (instruction->opcode & ~0xf) == 0x70 || (instruction->opcode & ~0xf) == X86_OPCODE_ESCAPED + 0x80;
}

// Returns whether the bytes before `offset` can be read as a call, as they can before every return address.
bool x86_has_call_before(struct bytes code, uint64_t offset);
