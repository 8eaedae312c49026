// Finds the Java frames, with those that were inlined, for an address in a compiled method. The compilers record them
// for each call and safepoint. Only under -XX:+DebugNonSafepoints do they record them for the code in between.
#pragma once

#include "runtime/hotspot/code_cache.h"
#include "runtime/hotspot/methods.h"

// Returns whether the compiler has described exactly this address, as it has the return address of every call that can
// reach Java code or a safepoint.
bool scopes_describe(const struct hotspot_vm *vm, const struct blob *blob, uint64_t pc);

// Appends at least one frame, innermost first, for the instruction at `address`. The outermost method is always right.
// Without exact scopes, the rest come from the records around the instruction.
void scopes_add_frames(struct method_cache *methods, const struct hotspot_vm *vm, const struct blob *blob,
                       uint64_t address, number_vector *frames);

// Returns whether the compilers record the code between safepoints. It searches all of the VM's flags.
bool scopes_are_exact(const struct hotspot_vm *vm);
