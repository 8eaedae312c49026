#include "runtime/hotspot/compiled.h"

#include "runtime/hotspot/scopes.h"

enum { MOST_STUBS = 2048, FRAME_RECORD_SIZE = 16 };

// The hand-written stubs share a few blobs, but a list that libjvm does not export names each of them.
static const char *stub_name(const struct hotspot_vm *vm, const struct blob *blob, uint64_t address)
{
    struct {
        uint64_t next, group, name, start, end;
    } stub = {.next = vm->binary->stub_list ? vm_word(vm, vm->process->bias + vm->binary->stub_list) : 0};
    for (int count = 0; blob->kind == BLOB_STUB && !blob->frame_size && stub.next && count < MOST_STUBS; count++) {
        remote_read(&vm->process->memory, stub.next, &stub, sizeof stub);
        if (address >= stub.start && address < stub.end && stub.start >= blob->start && stub.end <= blob->end) {
            const char *name = hotspot_constant(vm->process, stub.name);
            return name && *name ? name : blob->name;
        }
    }
    return address == vm_word(vm, vm->layout.statics.call_stub_return) ? "call_stub" : blob->name;
}

// A method's calls to interpreted methods go through stubs at its end, by when the callee's frame has begun.
static bool is_call_stub(const struct blob *blob, uint64_t address)
{
    return blob->kind == BLOB_METHOD && address >= blob->call_stubs && address < blob->handlers;
}

static void name_site(struct hotspot_unwinder *unwinder, struct blob *blob, uint64_t address)
{
    const struct hotspot_vm *vm = &unwinder->vm;
    if (is_call_stub(blob, address))
        vector_push(&blob->frames, vm_plain_frame(vm, "static call stub"));
    else if (blob->kind == BLOB_METHOD || blob->kind == BLOB_NATIVE_METHOD)
        scopes_add_frames(&unwinder->methods, vm, blob, address, &blob->frames);
    else
        vector_push(&blob->frames, vm_plain_frame(vm, stub_name(vm, blob, address)));
}

static void add_frames(struct hotspot_unwinder *unwinder, struct blob *blob, uint64_t address, number_vector *frames)
{
    struct blob_site *site = table_entry(&blob->sites, &(uint32_t){(uint32_t)(address - blob->code_address)});
    if (!site->count) {
        site->first = (uint32_t)blob->frames.count;
        name_site(unwinder, blob, address);
        site->count = (uint32_t)blob->frames.count - site->first;
        unwinder->code.size += 2 * (sizeof *site + site->count * sizeof *blob->frames.items);
    }
    vector_append(frames, blob->frames.items + site->first, site->count);
}

static void tell_of_safepoints(struct hotspot_unwinder *unwinder)
{
    if (!unwinder->has_told_of_safepoints && !unwinder->vm.has_exact_scopes)
        unwinder->vm.process->notice =
            "compiled code records its lines and inlined methods only at calls and safepoints, so they are "
            "approximate in between. For exact ones, run it with -XX:+UnlockDiagnosticVMOptions "
            "-XX:+DebugNonSafepoints";
    unwinder->has_told_of_safepoints = true;
}

static struct caller caller_by_size(struct unwind_state *state, const struct blob *blob)
{
    return caller_of_frame(state, word_plus(frame_register(state, X86_RSP), blob->frame_size));
}

static bool step_if_sound(struct hotspot_unwinder *unwinder, struct unwind_state *state, struct caller caller)
{
    return unwinder_can_return_to(unwinder, caller.pc) && step_to_caller(state, caller) == STEP_TAKEN;
}

// Returns whether the emulator's last event is the exit of a stub that passes an exception on.
static bool passes_exception(const struct hotspot_unwinder *unwinder, const struct blob *blob,
                             enum emulator_event event)
{
    if (blob->kind != BLOB_STUB || (event != EMULATOR_RETURN && event != EMULATOR_JUMP_REGISTER))
        return false;
    // The list of stubs is long, and those in it that pass an exception on leave by a jump.
    const char *name = event == EMULATOR_RETURN
                           ? blob->name
                           : stub_name(&unwinder->vm, blob, unwind_lookup_address(unwinder->emulator.state));
    return strstr(name, "xception") || strstr(name, "rethrow");
}

// A stub that passes an exception on goes to a handler, with the stack as its caller's frame has it. On the way it pops
// the return address into rdx, or overwrites it with the handler's, so the path's own return address is of no use.
static bool step_past_exception(struct hotspot_unwinder *unwinder, struct unwind_state *state,
                                enum emulator_event event)
{
    struct emulator *emulator = &unwinder->emulator;
    const struct word *registers = emulator->path.registers;
    bool returns = event == EMULATOR_RETURN;
    struct word handler = returns ? emulator_load(emulator, X86_RSP, 0) : registers[emulator->jump_register];
    struct word top = word_plus(registers[X86_RSP], returns ? sizeof(uint64_t) : 0);
    struct caller caller = {stack_slot(state, top, -1), top, registers[X86_RBP]};
    // C1's stubs overwrite it, and pop the handler's address into rcx.
    if (!returns && top.value == frame_register(state, X86_RSP).value)
        caller.pc = frame_register(state, emulator->jump_register == X86_RCX ? X86_RCX : X86_RDX);
    if (!handler.is_known || handler.value != caller.pc.value)
        return step_if_sound(unwinder, state, caller);
    // Nothing tells any more where the exception arose, so the method is taken up at its handler.
    const struct blob *method = code_cache_find(&unwinder->code, &unwinder->vm, handler.value);
    if (!state->is_exact || !method || method->kind != BLOB_METHOD || step_to_caller(state, caller) != STEP_TAKEN)
        return false;
    state->is_exact = true;
    return true;
}

// Returns whether the emulator's last event shows the caller.
static bool find_emulated_caller(struct hotspot_unwinder *unwinder, const struct blob *blob, enum emulator_event event,
                                 struct caller *caller)
{
    struct emulator *emulator = &unwinder->emulator;
    const struct word *registers = emulator->path.registers;
    if (event == EMULATOR_CALL) {
        if (!scopes_describe(&unwinder->vm, blob, emulator->path.pc))
            return false;
        *caller = (struct caller){emulator_load(emulator, X86_RSP, blob->frame_size - sizeof(uint64_t)),
                                  word_plus(registers[X86_RSP], blob->frame_size),
                                  emulator_load(emulator, X86_RSP, blob->frame_size - FRAME_RECORD_SIZE)};
        return unwinder_can_return_to(unwinder, caller->pc);
    }
    // In a method, an indirect jump is a switch. Elsewhere it passes the call on.
    if (blob->kind == BLOB_METHOD && (event == EMULATOR_JUMP_REGISTER || event == EMULATOR_JUMP_MEMORY))
        return false;
    *caller = caller_of_path(emulator);
    // An adapter has moved the return address below the arguments. It jumps to the interpreter through rcx, with the
    // caller's stack pointer in r13. In the other direction the caller has rbp, and any lower bound will do.
    if (blob->kind == BLOB_ADAPTER && event == EMULATOR_JUMP_REGISTER)
        caller->stack_pointer =
            emulator->jump_register == X86_RCX ? registers[X86_R13] : frame_register(emulator->state, X86_RSP);
    // Only stubs are called from native code.
    if (blob->kind == BLOB_STUB && event == EMULATOR_RETURN && !code_cache_contains(&unwinder->code, caller->pc.value))
        return caller->pc.is_known && caller->pc.value;
    return unwinder_can_return_to(unwinder, caller->pc);
}

// Returns false, and leaves the frame as it is, if no path shows the caller.
static bool step_by_emulation(struct hotspot_unwinder *unwinder, struct unwind_state *state, const struct blob *blob)
{
    static const enum x86_register saved[] = {X86_RBX, X86_R12, X86_R13, X86_R14, X86_R15};
    unwinder_emulate(unwinder, state, blob, SIZE_MAX);
    for (enum emulator_event event; (event = unwinder_run(unwinder));) {
        if (passes_exception(unwinder, blob, event))
            return step_past_exception(unwinder, state, event);
        struct caller caller;
        if (!find_emulated_caller(unwinder, blob, event, &caller) || step_to_caller(state, caller) != STEP_TAKEN)
            continue;
        // A stub that keeps to the C convention has restored these.
        for (size_t i = 0; blob->kind == BLOB_STUB && i < COUNT_OF(saved); i++)
            frame_set_register(state, saved[i], unwinder->emulator.path.registers[saved[i]]);
        return true;
    }
    return false;
}

static enum step_result step_method(struct hotspot_unwinder *unwinder, struct unwind_state *state, struct blob *blob,
                                    number_vector *frames)
{
    uint64_t pc = state->registers[state->architecture->program_counter];
    bool is_in_call = !state->is_exact;
    // The VM has redirected the return into a frame whose code is no longer valid.
    if (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1]) {
        pc = stack_slot(state, word_plus(frame_register(state, X86_RSP), blob->original_pc_offset), 0).value;
        is_in_call = true;
        if (!scopes_describe(&unwinder->vm, blob, pc)) {
            add_frames(unwinder, blob, blob->code_address, frames);
            return step_failure(state);
        }
    }
    if (is_in_call && scopes_describe(&unwinder->vm, blob, pc)) {
        add_frames(unwinder, blob, pc - 1, frames);
        return step_to_caller(state, caller_by_size(state, blob));
    }
    // Either the method is running, or it has called something that cannot reach a safepoint.
    if (is_in_call && !unwinder_can_return_to(unwinder, (struct word){pc, true})) {
        vector_push(frames, vm_plain_frame(&unwinder->vm, NULL));
        return STEP_FAILED;
    }
    add_frames(unwinder, blob, pc - is_in_call, frames);
    tell_of_safepoints(unwinder);
    if (is_call_stub(blob, pc))
        return step_to_caller(state, caller_of_frameless(state, 0));
    // No path leads out of an endless loop or a switch, and the handlers leave with the frame in place.
    bool has_stepped = (pc < blob->call_stubs && step_by_emulation(unwinder, state, blob)) ||
                       (pc >= blob->body && step_if_sound(unwinder, state, caller_by_size(state, blob)));
    return has_stepped ? STEP_TAKEN : step_failure(state);
}

enum step_result compiled_step(struct hotspot_unwinder *unwinder, struct unwind_state *state, struct blob *blob,
                               number_vector *frames)
{
    if (blob->kind == BLOB_METHOD)
        return step_method(unwinder, state, blob, frames);
    // No stub ends with a call, but the return barrier of virtual threads is returned to at its first instruction.
    add_frames(unwinder, blob, state->registers[state->architecture->program_counter], frames);
    if (blob->kind == BLOB_DISPATCH)
        return step_to_caller(state, caller_of_frameless(state, 0));
    bool has_stepped =
        (!state->is_exact && blob->frame_size && step_if_sound(unwinder, state, caller_by_size(state, blob))) ||
        step_by_emulation(unwinder, state, blob);
    return has_stepped ? STEP_TAKEN : step_failure(state);
}
