// Splits x86-64 code into instructions, as far as is needed to follow the stack pointer through what V8 generates.
// The recorder cannot use object/x86_decoder.h, which needs a library that may not be installed and gives no operands.
#pragma once

#include "base/cursor.h"

enum { V8_LONGEST_INSTRUCTION = 15 };

// Registers go by their numbers in machine code.
enum { V8_RSP = 4, V8_RBP = 5, V8_R10 = 10, V8_REGISTER_COUNT = 16, V8_RIP = 16, V8_NO_REGISTER = 17 };

// An opcode has one of these added unless it is in the one-byte map.
enum { V8_TWO_BYTE_OPCODE = 0x100, V8_VECTOR_OPCODE = 0x200 };

struct v8_instruction {
    uint16_t opcode;
    uint8_t length;
    bool is_wide; // Its operands have 64 bits.
    // The first operand is a register, which ModRM or else the opcode's low bits name. In some opcodes it is a
    // further part of the opcode.
    uint8_t first;
    // The second is the register `base` itself, or the memory at `base` plus `displacement` and perhaps an index.
    uint8_t base;
    bool is_memory, has_index;
    int32_t displacement;
    int32_t immediate; // also the distance of a branch
};

// Decodes the instruction at the start of `code`. Returns false if it is invalid or cut short.
bool v8_instruction_decode(struct bytes code, struct v8_instruction *instruction);
