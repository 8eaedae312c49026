// The state of unwinding one JVM, and the step to a caller that all kinds of its frames share.
#pragma once

#include "runtime/hotspot/code_cache.h"
#include "runtime/hotspot/emulator.h"
#include "runtime/hotspot/methods.h"

// A part of the interpreter through which methods of one kind are entered.
struct method_entry {
    uint64_t start, end;
    uint64_t prologue; // where it starts to build the frame; 0 for an intrinsic, which builds none
};

struct hotspot_unwinder {
    struct hotspot_vm vm;
    struct code_cache code;
    struct method_cache methods;
    VECTOR(struct method_entry) entries; // in order
    bool has_read_entries, has_told_of_safepoints;
    struct emulator emulator;
    size_t fuel; // how many more instructions may be emulated for this sample
};

// Where a frame's caller goes on.
struct caller {
    struct word pc, stack_pointer, frame_pointer;
};

// Returns the word in a slot of the stack, which counts in words from `base`.
struct word stack_slot(struct unwind_state *state, struct word base, int slot);

// Returns the caller of code whose return address lies under `pushed` words on the stack.
struct caller caller_of_frameless(struct unwind_state *state, int pushed);

// Returns the caller of a frame that ends below `top`, with the saved frame pointer and the return address.
struct caller caller_of_frame(struct unwind_state *state, struct word top);

// Returns the caller of the emulator's path, whose return address is on top of its stack.
struct caller caller_of_path(struct emulator *emulator);

// Returns whether generated code can be returned to at this address.
bool unwinder_can_return_to(struct hotspot_unwinder *unwinder, struct word pc);

// Starts the emulator at the frame, with at most `fuel`. Call unwinder_run() rather than emulator_run().
void unwinder_emulate(struct hotspot_unwinder *unwinder, struct unwind_state *state, const struct blob *blob,
                      size_t fuel);
enum emulator_event unwinder_run(struct hotspot_unwinder *unwinder);

// Makes the state the caller's, as unwind_step() does. It forgets the other registers, since Java code saves none.
enum step_result step_to_caller(struct unwind_state *state, struct caller caller);

// Returns why a step has failed.
static inline enum step_result step_failure(const struct unwind_state *state)
{
    return state->ran_off_copy ? STEP_OFF_COPY : STEP_FAILED;
}
