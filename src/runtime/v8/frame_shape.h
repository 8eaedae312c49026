// Finds where an instruction's return address is. V8's code has no call frame information. Most of it keeps a frame
// pointer, but not in prologues and epilogues, and many builtins set up a frame only on their slow paths. So we follow
// the code forward, until it builds a frame, leaves one, or returns.
#pragma once

#include "object/elf.h"
#include "runtime/remote.h"

enum v8_shape_kind {
    V8_SHAPE_FRAMED, // The frame pointer is the code's own.
    // In the others the frame pointer is still, or again, the caller's.
    V8_SHAPE_ON_STACK,    // The return address lies `place` bytes above the stack pointer.
    V8_SHAPE_IN_REGISTER, // It is in the register that has the number `place` in machine code.
    V8_SHAPE_MOVING, // It lies where r8 points, but on top of the stack once `place` and r12 are both other than 0.
    V8_SHAPE_LOST,   // It cannot be found.
};

struct v8_shape {
    enum v8_shape_kind kind;
    uint32_t place;
};

// Returns the shape at an address in the ELF file. It may follow thousands of instructions, so callers cache it.
struct v8_shape v8_shape_in_builtin(const struct elf *elf, uint64_t address);

// Finds the shape in generated code, which has a frame wherever it calls and everywhere far from its ends. Returns
// false if the code has been freed since it ran.
bool v8_shape_in_generated_code(const struct remote *memory, uint64_t address, struct v8_shape *shape);

// Returns the address after the first call from `address` on, or 0 if none comes soon.
uint64_t v8_first_return_address(const struct remote *memory, uint64_t address);
