// Decodes one x86 instruction at a time: its length, its effect on control flow, and its target. Zydis does the work,
// and is loaded when a decoder is opened.
#pragma once

#include "base/error.h"
#include "base/library.h"
#include "object/x86_encoding.h"

// Where control goes after an instruction. Callers may rely on the order of the three groups.
enum x86_flow {
    // The instruction alone decides.
    X86_NO_BRANCH,
    X86_JUMP,
    X86_CALL,
    // The state of the processor decides.
    X86_CONDITIONAL,
    X86_RETURN,
    X86_INDIRECT_JUMP,
    X86_INDIRECT_CALL,
    X86_FAR_CALL, // also a system call, a software interrupt or a VM entry
    X86_FAR_RETURN,
    // The bytes are no instruction, or are cut short.
    X86_INVALID,
};

struct x86_instruction {
    enum x86_flow flow;
    uint8_t length;  // 0 if it is invalid
    bool sets_stack; // it is a `mov` into the stack pointer
    uint64_t target; // of a direct or conditional branch, or the abort handler of `xbegin`; otherwise 0
};

// What an instruction does to the stack and to the general registers, which go by their DWARF numbers here. All of
// these move 64 bits.
struct x86_effect {
    enum {
        X86_OTHER,
        X86_COPY,  // target = source + offset
        X86_LOAD,  // target = [source + offset]
        X86_STORE, // [target + offset] = source
        X86_PUSH,  // of the source
        X86_POP,   // target = [source], and the stack pointer is then just above that
    } kind;
    uint8_t target, source; // X86_NO_REGISTER stands for any other operand. A jump to a register has it as source.
    int64_t offset;
    uint16_t clobbers; // a bit for each register that it changes in another way
    bool traps;
    bool takes_address;     // It is a `lea` of `fixed_address` itself into the one register that it clobbers.
    bool follows_pointer;   // It touches memory other than the stack, a thread's variables or a fixed address.
    bool jumps_through_got; // It is a jump to where a fixed address points, and so a tail call.
    bool has_jump_opcode;   // It is an AVX instruction whose opcode, without its prefix, is that of a branch or a nop.
    uint64_t fixed_address; // that a memory operand names, before any index is added; or 0
};

// If Zydis is not installed, fails with an error that starts with `purpose`, such as "decoding Intel PT".
bool load_zydis(const struct library_function *functions, size_t count, const char *purpose, struct error *error);

// Returns a decoder, which threads may share and the caller must free(); or NULL if load_zydis() fails.
struct x86_decoder *x86_decoder_open(const char *purpose, struct error *error);

// Decodes the instruction at the start of `code`, which is loaded at `address` and is either 64-bit or 32-bit code.
struct x86_instruction x86_decode(const struct x86_decoder *decoder, struct bytes code, uint64_t address,
                                  bool is_64_bit);

// Decodes 64-bit code as x86_decode() does, and finds its effect too, which takes several times as long.
struct x86_instruction x86_decode_effect(const struct x86_decoder *decoder, struct bytes code, uint64_t address,
                                         struct x86_effect *effect);
