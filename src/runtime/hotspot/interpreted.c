#include "runtime/hotspot/interpreted.h"

// The slots of a frame, from rbp. They have been the same since JDK 9.
enum { SENDER_SP_SLOT = -1, METHOD_SLOT = -3, POOL_CACHE_SLOT = -6, BYTECODE_SLOT = -8, FRAME_RECORD_SIZE = 16 };

enum { MOST_CODELETS = 1024, LONGEST_ENTRY = 256, LONGEST_EXIT = 8 };

// push rbp; mov rbp, rsp; push r13
static const uint8_t prologue[] = {0x55, 0x48, 0x8b, 0xec, 0x41, 0x55};

// The interpreter is a row of codelets, which are complete before any of them runs.
static void read_entries(struct hotspot_unwinder *unwinder, const struct blob *blob)
{
    const struct hotspot_vm *vm = &unwinder->vm;
    const struct hotspot_layout *layout = &vm->layout;
    uint64_t queue = vm_word(vm, layout->statics.interpreter), codelet = vm_word(vm, queue + layout->stub_queue.buffer);
    uint64_t end = codelet + vm_u32(vm, queue + layout->stub_queue.end);
    for (int count = 0; codelet < end && count < MOST_CODELETS; count++) {
        uint32_t size = vm_u32(vm, codelet + layout->codelet.size);
        const char *description = hotspot_constant(vm->process, vm_word(vm, codelet + layout->codelet.description));
        struct bytes code = bytes_slice(bytes_of(&blob->code), codelet - blob->code_address, size);
        if (code.size && description && strstr(description, "method entry point")) {
            const uint8_t *found = memmem(code.data, code.size, prologue, sizeof prologue);
            vector_push(&unwinder->entries, (struct method_entry){codelet, codelet + size,
                                                                  found ? codelet + (uint64_t)(found - code.data) : 0});
        }
        codelet += size;
    }
    unwinder->has_read_entries = true;
}

static const struct method_entry *entry_at(const struct hotspot_unwinder *unwinder, uint64_t pc)
{
    size_t count = count_up_to(unwinder->entries.items, unwinder->entries.count, sizeof(struct method_entry), pc);
    return count && pc < unwinder->entries.items[count - 1].end ? &unwinder->entries.items[count - 1] : NULL;
}

static const struct java_method *method_at(struct hotspot_unwinder *unwinder, struct word address, uint64_t pool_cache)
{
    return address.is_known ? method_find_interpreted(&unwinder->methods, &unwinder->vm, address.value, pool_cache)
                            : NULL;
}

static void add_method(struct hotspot_unwinder *unwinder, const struct java_method *method, uint32_t index,
                       number_vector *frames)
{
    vector_push(frames, method_frame(&unwinder->methods, &unwinder->vm, method, index, false));
}

// The interpreter returns by a jump, after it has put the caller's stack pointer back.
static struct caller caller_after_jump(const struct emulator *emulator)
{
    const struct word *registers = emulator->path.registers;
    return (struct caller){registers[emulator->jump_register], registers[X86_RSP], registers[X86_RBP]};
}

// A method is entered with its Method in rbx and its caller's stack pointer in r13. The return address moves about
// while room is made for the locals.
static enum step_result step_before_prologue(struct hotspot_unwinder *unwinder, struct unwind_state *state,
                                             const struct blob *blob, const struct method_entry *entry,
                                             number_vector *frames)
{
    struct emulator *emulator = &unwinder->emulator;
    const struct java_method *method = method_at(unwinder, frame_register(state, X86_RBX), 0);
    if (method)
        add_method(unwinder, method, 0, frames);
    else
        vector_push(frames, vm_plain_frame(&unwinder->vm, blob->name)); // An intrinsic has used the register.
    unwinder_emulate(unwinder, state, blob, LONGEST_ENTRY);
    emulator->goal = entry->prologue;
    for (enum emulator_event event; (event = unwinder_run(unwinder));) {
        if (event == EMULATOR_CALL)
            continue;
        struct caller caller = event == EMULATOR_JUMP_REGISTER ? caller_after_jump(emulator) : caller_of_path(emulator);
        if (event == EMULATOR_GOAL)
            caller.stack_pointer = emulator->path.registers[X86_R13];
        if (unwinder_can_return_to(unwinder, caller.pc))
            return step_to_caller(state, caller);
    }
    return step_failure(state);
}

// Returns whether the innermost frame has been taken down, so that rbp is its caller's.
static bool is_returning(struct hotspot_unwinder *unwinder, struct unwind_state *state, const struct blob *blob,
                         struct caller *caller)
{
    unwinder_emulate(unwinder, state, blob, LONGEST_EXIT);
    if (unwinder_run(unwinder) != EMULATOR_JUMP_REGISTER || unwinder->emulator.path.has_left_frame)
        return false;
    *caller = caller_after_jump(&unwinder->emulator);
    return unwinder_can_return_to(unwinder, caller->pc);
}

// An adapter may have made room for arguments, so the frame does not end where a compiled caller's begins.
static struct caller caller_of_interpreted(struct unwind_state *state)
{
    struct word base = frame_register(state, X86_RBP);
    struct caller caller = caller_of_frame(state, word_plus(base, FRAME_RECORD_SIZE));
    caller.stack_pointer = stack_slot(state, base, SENDER_SP_SLOT);
    return caller;
}

// Until a slot has been pushed, its value is still in its register.
static enum step_result step_in_prologue(struct hotspot_unwinder *unwinder, struct unwind_state *state, uint64_t offset,
                                         number_vector *frames)
{
    struct word method =
        offset < sizeof prologue ? (struct word){0} : stack_slot(state, frame_register(state, X86_RBP), METHOD_SLOT);
    add_method(unwinder, method_at(unwinder, method.is_known ? method : frame_register(state, X86_RBX), 0), 0, frames);
    if (offset >= sizeof prologue)
        return step_to_caller(state, caller_of_interpreted(state));
    struct word top = word_plus(frame_register(state, X86_RSP), FRAME_RECORD_SIZE);
    struct caller caller = caller_of_frame(state, top);
    caller.stack_pointer = frame_register(state, X86_R13);
    return step_to_caller(state, caller);
}

static uint32_t bytecode_index(const struct java_method *method, struct word pointer)
{
    return pointer.is_known && pointer.value - method->code < method->code_size
               ? (uint32_t)(pointer.value - method->code)
               : NO_BYTECODE;
}

static enum step_result step_whole_frame(struct hotspot_unwinder *unwinder, struct unwind_state *state,
                                         number_vector *frames)
{
    struct word base = frame_register(state, X86_RBP), pool_cache = stack_slot(state, base, POOL_CACHE_SLOT);
    const struct java_method *method =
        pool_cache.value ? method_at(unwinder, stack_slot(state, base, METHOD_SLOT), pool_cache.value) : NULL;
    // The running frame has its bytecode pointer in r13, and saves it only for calls.
    uint32_t index = method && state->is_exact ? bytecode_index(method, frame_register(state, X86_R13)) : NO_BYTECODE;
    if (method && index == NO_BYTECODE)
        index = bytecode_index(method, stack_slot(state, base, BYTECODE_SLOT));
    add_method(unwinder, method, index, frames);
    // Deoptimisation links its frames before it fills them in, and an ended process has no methods to read.
    struct caller caller = caller_of_interpreted(state);
    return method || unwinder_can_return_to(unwinder, caller.pc) ? step_to_caller(state, caller) : step_failure(state);
}

enum step_result interpreted_step(struct hotspot_unwinder *unwinder, struct unwind_state *state,
                                  const struct blob *blob, number_vector *frames)
{
    if (!unwinder->has_read_entries)
        read_entries(unwinder, blob);
    uint64_t pc = state->registers[state->architecture->program_counter];
    const struct method_entry *entry = entry_at(unwinder, pc);
    if (entry && (!entry->prologue || pc <= entry->prologue))
        return step_before_prologue(unwinder, state, blob, entry, frames);
    if (!state->is_exact)
        return step_whole_frame(unwinder, state, frames);
    struct caller caller;
    if (is_returning(unwinder, state, blob, &caller)) {
        vector_push(frames, vm_plain_frame(&unwinder->vm, blob->name));
        return step_to_caller(state, caller);
    }
    if (entry && (pc - entry->prologue < sizeof prologue ||
                  !stack_slot(state, frame_register(state, X86_RBP), BYTECODE_SLOT).is_known))
        return step_in_prologue(unwinder, state, pc - entry->prologue, frames);
    return step_whole_frame(unwinder, state, frames);
}
