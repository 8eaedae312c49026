// What a trace needs to know of x86 instructions: their lengths, and where they go. Zydis decodes them.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

// How a run of instructions ends.
enum ending {
    ENDING_NONE, // it goes on with the next instruction
    ENDING_JUMP,
    ENDING_CALL,
    // From here on, the trace has to say where it goes.
    ENDING_CONDITIONAL,
    ENDING_RETURN,
    ENDING_INDIRECT_JUMP,
    ENDING_INDIRECT_CALL,
    ENDING_FAR_CALL, // system calls among them
    ENDING_FAR_RETURN,
    // These have no instructions.
    ENDING_INVALID,
    ENDING_MISSING,
};

struct instruction {
    enum ending ending;
    uint8_t length;
    bool sets_stack; // it moves a value into the stack pointer
    uint64_t target; // of a direct branch
};

// Any number of threads may share one. Returns NULL if the library is absent; else free() it.
struct disassembler *disassembler_open(struct error *error);

struct instruction decode_instruction(const struct disassembler *disassembler, struct bytes code, uint64_t address,
                                      bool is_64_bit);
