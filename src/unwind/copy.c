#include "unwind/copy.h"

#include "unwind/go.h"
#include "unwind/jit_leaf.h"
#include "unwind/step.h"

// More than fit in the largest copy of a stack. Only signal frames that point at each other get here.
enum { MAX_UNWOUND_FRAMES = 16384 };

// Stops at the first frame that has no compact rule, before adding it.
static void unwind_compactly(struct stack *stack, struct unwind_state *state, struct rule_cache *rules,
                             const struct space_view *view)
{
    struct resolver *resolver = rules->resolver;
    struct compact_frame frame;
    if (!compact_frame_of(state, &frame))
        return;
    size_t depth = stack->unwound.count;
    while (stack->unwound.count < MAX_UNWOUND_FRAMES - 1) {
        struct unwound_frame unwound = {frame.address, frame.stack_pointer};
        uint32_t location = resolver_lookup(resolver, view, frame.address);
        if (!compact_rule_step(state, rule_cache_get(rules, state->architecture, location, frame.address).compact,
                               &frame))
            break;
        vector_push(&stack->unwound, unwound);
        stack_add_frame(stack, location, unwound.address);
    }
    if (stack->unwound.count > depth)
        compact_frame_expand(state, frame);
}

// Returns false, and changes nothing, if the frame is a native one.
static bool unwind_foreign_frame(struct stack *stack, struct unwind_state *state, struct resolver *resolver,
                                 const struct space_view *view, struct foreign_unwinder *foreign,
                                 enum step_result *result)
{
    uint64_t stack_pointer = 0;
    unwind_register(state, state->architecture->stack_pointer, &stack_pointer);
    uint32_t location = resolver_lookup(resolver, view, unwind_lookup_address(state));
    stack->foreign.count = 0;
    // Whoever reads beyond the copy counts the frames so far, and that must include this one.
    vector_push(&stack->unwound, (struct unwound_frame){unwind_lookup_address(state), stack_pointer});
    bool is_foreign = foreign->step(foreign, state, resolver->locations.items[location], &stack->foreign, result);
    stack->unwound.count--;
    if (!is_foreign)
        return false;
    assert(stack->foreign.count > 0 || *result == STEP_TAKEN);
    for_each (address, &stack->foreign) {
        vector_push(&stack->unwound, (struct unwound_frame){*address, stack_pointer});
        stack_add_frame(stack, resolver_lookup(resolver, view, *address), *address);
    }
    return true;
}

// Steps from a frame that has no CFI by a rule that its instructions give. Returns false, and changes nothing, if there
// is none or it does not lead to a caller. `result` is STEP_FAILED if the rule may need a register that is not known.
static bool step_by_instructions(struct unwind_state *state, struct rule_cache *rules, const struct space_view *view,
                                 uint32_t location, bool is_compact, enum step_result *result)
{
    const struct unwind_rule *rule = rule_cache_derive(rules, location, state->is_exact);
    if (!rule)
        return false;
    struct unwind_state caller = *state;
    *result = unwind_step(&caller, rule);
    if (*result != STEP_TAKEN)
        return *result == STEP_OFF_COPY || is_compact;
    if (!rule_cache_is_caller(rules, resolver_lookup(rules->resolver, view, unwind_lookup_address(&caller))))
        return false;
    *state = caller;
    return true;
}

// A thread in a system call has its program counter after the instruction. Nothing follows the call of rt_sigreturn,
// so that is padding or, in musl, the next function. Moves such a program counter back, and returns whether it did.
static bool rewind_signal_return(struct unwind_state *state, struct resolver *resolver, const struct space_view *view)
{
    enum { DWARF_RCX = 2, X86_SYSCALL_SIZE = 2, DWARF_X8 = 8, AARCH64_RT_SIGRETURN = 139, AARCH64_SVC_SIZE = 4 };
    const struct architecture *architecture = state->architecture;
    bool is_x86 = architecture->machine == EM_X86_64;
    uint64_t address = unwind_lookup_address(state), mark;
    // A register tells the system call from a thread that has just entered the next function: x86-64's syscall leaves
    // its return address in %rcx, and AArch64 keeps the number of the call in x8.
    if (!architecture->signal_return || !unwind_register(state, is_x86 ? DWARF_RCX : DWARF_X8, &mark) ||
        mark != (is_x86 ? address : AARCH64_RT_SIGRETURN))
        return false;
    uint32_t number = resolver_lookup(resolver, view, address);
    struct location location = resolver->locations.items[number];
    if (location.kind != LOCATION_BINARY)
        return false;
    const struct elf *code = binary_code(resolver->module_map->binaries.items[location.source]);
    if (!code || !has_signal_return_at(architecture, code, location.address - architecture->signal_return_size))
        return false;
    unwind_set_register(state, architecture->program_counter, address - (is_x86 ? X86_SYSCALL_SIZE : AARCH64_SVC_SIZE));
    return true;
}

// Returns the last step's result, and sets `rule` to its rule.
static enum step_result unwind_frames(struct stack *stack, struct unwind_state state, struct rule_cache *rules,
                                      const struct space_view *view, const struct stack_sample *sample, bool is_compact,
                                      const struct unwind_rule **rule)
{
    struct foreign_unwinder *foreign = sample->foreign;
    const struct architecture *architecture = state.architecture;
    enum step_result result;
    do {
        *rule = state.architecture->frameless_rules; // Foreign and derived steps count as steps by CFI.
        if (foreign && unwind_foreign_frame(stack, &state, rules->resolver, view, foreign, &result))
            continue;
        if (is_compact)
            unwind_compactly(stack, &state, rules, view);
        struct unwound_frame frame = {.address = unwind_lookup_address(&state)};
        unwind_register(&state, architecture->stack_pointer, &frame.stack_pointer);
        uint32_t location = resolver_lookup(rules->resolver, view, frame.address);
        vector_push(&stack->unwound, frame);
        stack_add_frame(stack, location, frame.address);
        *rule = rule_cache_get(rules, architecture, location, frame.address).rule;
        if ((*rule)->go_role != NOT_GO && go_end_stack(stack, &state, *rule, sample, rules, view))
            return STEP_AT_ENTRY;
        if (state.is_exact && *rule == &frame_pointer_rule)
            *rule = rule_for_jit_leaf(&state, rules->resolver, view, location);
        if (*rule == &frame_pointer_rule && step_by_instructions(&state, rules, view, location, is_compact, &result))
            *rule = architecture->frameless_rules;
        else
            result = unwind_step(&state, *rule);
        // The rule took the stack pointer from a register that a compact step has forgotten.
        if (is_compact && result == STEP_TAKEN && (*rule)->kind == RULE_CFI &&
            !unwind_register(&state, architecture->stack_pointer, &frame.stack_pointer))
            return STEP_FAILED;
    } while (result == STEP_TAKEN && stack->unwound.count < MAX_UNWOUND_FRAMES);
    return result;
}

bool unwind_copy(struct stack *stack, const struct stack_sample *sample, struct rule_cache *rules,
                 const struct space_view *view)
{
    struct unwind_state state;
    if (!sample->has_copy || !sample->architecture ||
        !unwind_begin(&state, sample->architecture, sample->register_mask, sample->registers, sample->copy))
        return false;
    state.other_stack = sample->other_stack;
    state.beyond_copy = sample->beyond_copy;
    stack->is_rewound = rewind_signal_return(&state, rules->resolver, view);
    size_t leaf = stack->locations.count;
    const struct unwind_rule *rule;
    enum step_result result = unwind_frames(stack, state, rules, view, sample, !sample->foreign, &rule);
    if (result == STEP_FAILED && !sample->foreign) {
        stack->locations.count = leaf;
        stack->addresses.count = MIN(stack->addresses.count, leaf);
        stack->unwound.count = 0;
        result = unwind_frames(stack, state, rules, view, sample, false, &rule);
    }
    stack->end = result == STEP_AT_ENTRY ? STACK_COMPLETE : STACK_BROKEN_UNWIND;
    // A frame pointer may be any number, so one that points past a copy that was not full shows nothing.
    if (result == STEP_OFF_COPY && (sample->copy_is_cut || rule->kind == RULE_CFI))
        stack->end = sample->copy_is_cut ? STACK_COPY_ENDED : STACK_COPY_STOPPED;
    if (sample->kernel_is_cut)
        stack->end = STACK_TOO_DEEP;
    // A precise event knows the instruction better than the registers do, but a runtime may have replaced that frame.
    if (leaf == 0 && sample->user_leaf && !sample->foreign && !stack->is_rewound) {
        stack->locations.items[0] = resolver_lookup(rules->resolver, view, sample->user_leaf);
        if (stack->keeps_addresses)
            stack->addresses.items[0] = sample->user_leaf;
    }
    return true;
}
