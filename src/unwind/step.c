#include "unwind/step.h"

#include "unwind/expression.h"

// A frame pointer, or a CFA, further than this above the stack pointer is some other value.
enum { MAX_FRAME_SIZE = 1 << 20, MAX_STACK_SIZE = 1 << 30 };

bool unwind_begin(struct unwind_state *state, const struct architecture *architecture, uint64_t mask,
                  struct cursor registers, struct cursor stack)
{
    state->architecture = architecture;
    state->known = 0;
    state->is_exact = true;
    state->ran_off_copy = false;
    state->stack = stack;
    state->other_stack = (struct stack_copy){0};
    state->beyond_copy = NULL;
    uint64_t width_mask = architecture->word_size == 8 ? UINT64_MAX : UINT32_MAX, unused;
    for (; mask; mask &= mask - 1) {
        size_t index = (size_t)__builtin_ctzll(mask);
        uint64_t value = read_u64(&registers);
        if (index < architecture->register_count && architecture->registers[index] != NO_REGISTER)
            unwind_set_register(state, architecture->registers[index], value & width_mask);
    }
    return !registers.failed && unwind_register(state, architecture->stack_pointer, &state->stack_address) &&
           unwind_register(state, architecture->program_counter, &unused);
}

// A frame record is the caller's frame pointer, then the return address.
static enum step_result step_by_frame_pointer(struct unwind_state *state, bool switches_stacks)
{
    const struct architecture *architecture = state->architecture;
    uint64_t word = architecture->word_size, record, caller_record, return_address;
    uint64_t floor = state->registers[architecture->stack_pointer]; // a lower bound even when it is not known
    if (!unwind_register(state, architecture->frame_pointer, &record) ||
        (record - floor > MAX_FRAME_SIZE && !switches_stacks) || !record || record % word)
        return STEP_FAILED;
    if (!unwind_load(state, record, word, &caller_record) || !unwind_load(state, record + word, word, &return_address))
        return STEP_OFF_COPY;
    state->known = 0;
    state->is_exact = false;
    unwind_set_register(state, architecture->frame_pointer, caller_record);
    unwind_set_register(state, architecture->program_counter, return_address & architecture->address_mask);
    // Only where a call pushes the return address is the record sure to be at the top of its frame.
    state->registers[architecture->stack_pointer] = record + 2 * word;
    if (architecture->link_register == NO_REGISTER)
        state->known |= UINT64_C(1) << architecture->stack_pointer;
    return return_address ? STEP_TAKEN : STEP_FAILED;
}

static bool find_cfa(struct unwind_state *state, const struct unwind_rule *rule, uint64_t *cfa)
{
    if (rule->cfa.kind == REGISTER_RULE_IS_EXPRESSION)
        return unwind_evaluate(state, &rule->cfa, NULL, cfa);
    if (rule->cfa.kind != REGISTER_RULE_IS_OFFSET)
        return false;
    if (unwind_register(state, rule->cfa.number, cfa)) {
        *cfa += (uint64_t)rule->cfa.offset;
        return true;
    }
    // A step by frame pointer has lost the stack pointer. This function's own record tells where its frame lies.
    uint8_t frame_pointer = state->architecture->frame_pointer;
    for (size_t i = 0; rule->cfa.number == state->architecture->stack_pointer && i < rule->saved_count; i++) {
        const struct register_rule *saved = &rule->saved[i];
        if (saved->number == frame_pointer && saved->kind == REGISTER_RULE_AT_OFFSET &&
            unwind_register(state, frame_pointer, cfa)) {
            *cfa -= (uint64_t)saved->offset;
            return true;
        }
    }
    return false;
}

static inline bool recover(struct unwind_state *state, const struct register_rule *register_rule, uint64_t cfa,
                           uint64_t *value)
{
    size_t word = state->architecture->word_size;
    uint64_t address = cfa + (uint64_t)register_rule->offset;
    if (__builtin_expect(register_rule->kind == REGISTER_RULE_AT_OFFSET, 1)) {
        // An epilogue has popped the register, and compilers do not bother to say so.
        if (address < MIN(state->stack_address, state->registers[state->architecture->stack_pointer]))
            return unwind_register(state, register_rule->number, value);
        return unwind_load(state, address, word, value);
    }
    switch (register_rule->kind) {
    case REGISTER_RULE_IS_OFFSET:
        *value = address;
        return true;
    case REGISTER_RULE_IN_REGISTER:
        return unwind_register(state, (uint64_t)register_rule->offset, value);
    case REGISTER_RULE_AT_EXPRESSION:
        return unwind_evaluate(state, register_rule, &cfa, &address) && unwind_load(state, address, word, value);
    case REGISTER_RULE_IS_EXPRESSION:
        return unwind_evaluate(state, register_rule, &cfa, value);
    default:
        return false;
    }
}

// Returns whether the return address was among them.
static bool restore_registers(struct unwind_state *state, const struct unwind_rule *rule, uint64_t cfa)
{
    uint64_t values[REGISTER_COUNT] = {0}, recovered = 0, lost = 0;
    for (size_t i = 0; i < rule->saved_count; i++) {
        uint64_t bit = UINT64_C(1) << rule->saved[i].number;
        if (recover(state, &rule->saved[i], cfa, &values[i]))
            recovered |= bit;
        else
            lost |= bit;
    }
    unwind_set_register(state, state->architecture->stack_pointer, cfa);
    for (size_t i = 0; i < rule->saved_count; i++)
        if (recovered >> rule->saved[i].number & 1)
            state->registers[rule->saved[i].number] = values[i];
    state->known = (state->known | recovered) & ~lost;
    return recovered >> rule->return_register & 1;
}

enum step_result unwind_step(struct unwind_state *state, const struct unwind_rule *rule)
{
    if (rule->kind == RULE_CLONE) {
        uint64_t result;
        if (!unwind_register(state, 0, &result))
            return STEP_FAILED;
        if (!result)
            return STEP_AT_ENTRY;
        rule = state->architecture->frameless_rules;
    }
    if (rule->kind == RULE_FRAME_POINTER || rule->kind == RULE_STACK_SWITCH)
        return step_by_frame_pointer(state, rule->kind == RULE_STACK_SWITCH);
    if (rule->kind != RULE_CFI)
        return rule->kind == RULE_ENTRY ? STEP_AT_ENTRY : STEP_FAILED;
    const struct architecture *architecture = state->architecture;
    uint64_t cfa, return_address, old_stack_pointer = state->registers[architecture->stack_pointer];
    state->ran_off_copy = false;
    if (!find_cfa(state, rule, &cfa))
        return state->ran_off_copy ? STEP_OFF_COPY : STEP_FAILED;
    bool restored = restore_registers(state, rule, cfa);
    // Only the innermost frame can still have its return address in a register.
    bool in_register = state->is_exact && rule->return_register != architecture->program_counter;
    if (!(restored || in_register) || !unwind_register(state, rule->return_register, &return_address))
        return state->ran_off_copy && cfa - old_stack_pointer <= MAX_STACK_SIZE ? STEP_OFF_COPY : STEP_FAILED;
    if (!rule->is_signal_frame && cfa < old_stack_pointer + !state->is_exact)
        return STEP_FAILED; // a stack only grows down
    state->is_exact = rule->is_signal_frame;
    unwind_set_register(state, architecture->program_counter, return_address & architecture->address_mask);
    return return_address ? STEP_TAKEN : STEP_FAILED;
}
