// Finds the frames of .NET's x86-64 methods from their code. Its compilers give a small method no frame pointer, even
// one that makes calls, but they move the stack pointer only in a prologue and in epilogues that undo it.
#pragma once

#include "runtime/perf_map/jit_table.h"
#include "unwind/architecture.h"

// Where a frame's return address lies.
struct frame_shape {
    uint32_t size; // bytes between the base and the return address, or NONE if the frame pointer's record is in use
    // The base is the frame pointer, and the caller's is saved just below the return address. Otherwise it is the stack
    // pointer, and the frame pointer is still the caller's.
    uint32_t has_frame_pointer;
};

// Returns the shape at `offset` into a function. Its size is NONE too if the function is not one of .NET's methods, or
// comes without its code.
struct frame_shape dotnet_frame_shape(const struct architecture *architecture, const struct jit_function *function,
                                      uint64_t offset);

// Returns whether the function is one of .NET's methods, and has a call that returns to `offset`.
bool dotnet_has_call_before(const struct jit_function *function, uint64_t offset);
