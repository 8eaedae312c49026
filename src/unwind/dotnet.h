// Finds the frames of .NET's x86-64 methods from their code. Its compilers give a small method no frame pointer, even
// one that makes calls, but they move the stack pointer only in a prologue and in epilogues that undo it.
#pragma once

#include "runtime/perf_map/jit_table.h"
#include "unwind/architecture.h"

// Returns how many bytes lie between the stack pointer and the return address at `offset` into a function. Returns NONE
// if the frame pointer is set up there, or if the function is not .NET's or comes without its code.
uint32_t dotnet_frameless_size(const struct architecture *architecture, const struct jit_function *function,
                               uint64_t offset);
