#include "unwind/compact_rule.h"

struct compact_rule compact_rule_of(const struct architecture *architecture, const struct unwind_rule *rule)
{
    const struct compact_rule none = {0};
    struct compact_rule compact = {(uint32_t)rule->cfa.offset,
                                   .from_frame_pointer = rule->cfa.number == architecture->frame_pointer};
    if (rule->kind != RULE_CFI || rule->is_signal_frame || rule->cfa.kind != REGISTER_RULE_IS_OFFSET ||
        rule->cfa.offset < 0 || !(compact.from_frame_pointer || rule->cfa.number == architecture->stack_pointer))
        return none;
    for (const struct register_rule *saved = rule->saved; saved < rule->saved + rule->saved_count; saved++) {
        int64_t slot = saved->offset / -(int64_t)sizeof(uint64_t);
        if (saved->kind != REGISTER_RULE_AT_OFFSET || saved->offset % (int32_t)sizeof(uint64_t) || slot < 1 ||
            slot > UINT8_MAX || saved->number == architecture->stack_pointer)
            return none;
        if (saved->number == rule->return_register)
            compact.return_slot = (uint8_t)slot;
        if (saved->number == architecture->frame_pointer)
            compact.frame_pointer_slot = (uint8_t)slot;
        compact.last_slot = MAX(compact.last_slot, (uint8_t)slot);
    }
    return compact.return_slot ? compact : none;
}

bool compact_frame_of(const struct unwind_state *state, struct compact_frame *frame)
{
    const struct architecture *architecture = state->architecture;
    frame->address = unwind_lookup_address(state);
    return architecture->word_size == sizeof(uint64_t) && !state->stack.swap &&
           unwind_register(state, architecture->stack_pointer, &frame->stack_pointer) &&
           unwind_register(state, architecture->frame_pointer, &frame->frame_pointer);
}

void compact_frame_expand(struct unwind_state *state, struct compact_frame frame)
{
    const struct architecture *architecture = state->architecture;
    state->known = 0;
    state->is_exact = false;
    unwind_set_register(state, architecture->stack_pointer, frame.stack_pointer);
    unwind_set_register(state, architecture->frame_pointer, frame.frame_pointer);
    unwind_set_register(state, architecture->program_counter, frame.address + 1);
}
