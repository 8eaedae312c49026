#include "runtime/hotspot/unwinder.h"

#include "runtime/hotspot/scopes.h"

enum { WORD = sizeof(uint64_t), LARGEST_FRAME = 1 << 20 };

struct word stack_slot(struct unwind_state *state, struct word base, int slot)
{
    struct word word = {0};
    uint64_t address = base.value + (uint64_t)slot * WORD;
    // Any other address would be taken for one that the copy is too short for.
    if (base.is_known && address % WORD == 0 && address - frame_register(state, X86_RSP).value < LARGEST_FRAME)
        word.is_known = unwind_load(state, address, WORD, &word.value);
    return word;
}

struct caller caller_of_frameless(struct unwind_state *state, int pushed)
{
    struct word top = word_plus(frame_register(state, X86_RSP), (uint64_t)(pushed + 1) * WORD);
    return (struct caller){stack_slot(state, top, -1), top, frame_register(state, X86_RBP)};
}

struct caller caller_of_frame(struct unwind_state *state, struct word top)
{
    return (struct caller){stack_slot(state, top, -1), top, stack_slot(state, top, -2)};
}

struct caller caller_of_path(struct emulator *emulator)
{
    const struct word *registers = emulator->path.registers;
    return (struct caller){emulator_load(emulator, X86_RSP, 0), word_plus(registers[X86_RSP], WORD),
                           registers[X86_RBP]};
}

bool unwinder_can_return_to(struct hotspot_unwinder *unwinder, struct word pc)
{
    if (!pc.is_known || !code_cache_contains(&unwinder->code, pc.value))
        return false;
    const struct blob *blob = code_cache_find(&unwinder->code, &unwinder->vm, pc.value - 1);
    // The interpreter pushes its return addresses itself, and so does the VM for a safepoint or a deoptimisation.
    return blob && (blob->kind == BLOB_INTERPRETER || pc.value == blob->deopt_handlers[0] ||
                    pc.value == blob->deopt_handlers[1] || scopes_describe(&unwinder->vm, blob, pc.value) ||
                    blob_has_call_before(blob, pc.value));
}

void unwinder_emulate(struct hotspot_unwinder *unwinder, struct unwind_state *state, const struct blob *blob,
                      size_t fuel)
{
    emulator_begin(&unwinder->emulator, state, bytes_of(&blob->code), blob->code_address, MIN(fuel, unwinder->fuel));
}

enum emulator_event unwinder_run(struct hotspot_unwinder *unwinder)
{
    size_t before = unwinder->emulator.fuel;
    enum emulator_event event = emulator_run(&unwinder->emulator);
    unwinder->fuel -= before - unwinder->emulator.fuel;
    return event;
}

enum step_result step_to_caller(struct unwind_state *state, struct caller caller)
{
    // Only the innermost frame can have popped its return address.
    uint64_t lowest = frame_register(state, X86_RSP).value + !state->is_exact;
    if (!caller.pc.is_known || !caller.stack_pointer.is_known || caller.stack_pointer.value - lowest > LARGEST_FRAME ||
        (!caller.frame_pointer.is_known && state->ran_off_copy))
        return step_failure(state);
    state->known = 0;
    state->is_exact = false;
    unwind_set_register(state, state->architecture->program_counter, caller.pc.value);
    frame_set_register(state, X86_RSP, caller.stack_pointer);
    frame_set_register(state, X86_RBP, caller.frame_pointer);
    return STEP_TAKEN;
}
