#include "unwind/go.h"

#include "unwind/step.h"

// Registers go by their DWARF numbers.
enum { RBP = 6, RSP = 7, WORD = 8 };

static const struct unwind_rule *rule_of(struct rule_cache *rules, uint32_t location, uint64_t address)
{
    return rule_cache_get(rules, &x86_64_architecture, location, address).rule;
}

static bool copy_has_record(const struct unwind_state *state, uint64_t record)
{
    uint64_t offset = record - state->stack_address, size = cursor_left(&state->stack);
    return offset < size && size - offset >= UINT64_C(2) * WORD;
}

// Retraces the kernel's walk through the copy. Returns the rest of its chain if it left the copy at this frame record.
static struct cursor chain_from(const struct stack_sample *sample, uint64_t wanted)
{
    struct unwind_state start;
    struct cursor chain = sample->user_callers;
    uint64_t record;
    if (sample->caller_source != CALLERS_FRAME_POINTERS ||
        !unwind_begin(&start, sample->architecture, sample->register_mask, sample->registers, sample->copy) ||
        !unwind_register(&start, RBP, &record))
        return (struct cursor){0};
    while (copy_has_record(&start, record) && cursor_skip(&chain, WORD))
        unwind_load(&start, record, WORD, &record);
    return record == wanted ? chain : (struct cursor){0};
}

// A chain is whole if all its frames are Go's, have frame records, and lead to the start of a goroutine.
static bool add_chain(struct stack *stack, struct cursor chain, struct rule_cache *rules, const struct space_view *view)
{
    size_t count = 0;
    const struct unwind_rule *rule = NULL;
    for (struct cursor ahead = chain; !rule || rule->kind != RULE_ENTRY; count++) {
        uint64_t address = read_u64(&ahead) - 1;
        rule = rule_of(rules, resolver_lookup(rules->resolver, view, address), address);
        if (ahead.failed || rule->go_role == NOT_GO || (rule->go_role == GO_FRAMELESS && rule->kind != RULE_ENTRY))
            return false;
    }
    while (count--) {
        uint64_t address = read_u64(&chain) - 1;
        vector_push(&stack->unwound, (struct unwound_frame){address, 0});
        stack_add_frame(stack, resolver_lookup(rules->resolver, view, address), address);
    }
    return true;
}

static bool is_scheduling(const struct stack *stack, struct rule_cache *rules)
{
    const uint32_t *locations = vector_last(&stack->locations) + 1 - stack->unwound.count;
    for (size_t i = 0; i < stack->unwound.count; i++)
        if (rule_of(rules, locations[i], stack->unwound.items[i].address)->go_role == GO_SCHEDULES)
            return true;
    return false;
}

bool go_end_stack(struct stack *stack, const struct unwind_state *state, const struct unwind_rule *rule,
                  const struct stack_sample *sample, struct rule_cache *rules, const struct space_view *view)
{
    // Once the scheduler looks for other work, the goroutine that yielded is not the cause, and may be running again.
    bool yields = rule->go_role == GO_YIELDS && rule->kind == RULE_STACK_SWITCH;
    if (yields && is_scheduling(stack, rules))
        return true;
    uint64_t record = 0;
    unwind_register(state, RBP, &record);
    bool is_own = rule->kind == RULE_STACK_SWITCH ||
                  (rule->kind == RULE_CFI && rule->go_role != GO_FRAMELESS &&
                   record == state->registers[RSP] + (uint64_t)rule->cfa.offset - 2 * (uint64_t)WORD);
    if (!is_own || copy_has_record(state, record) ||
        record - state->other_stack.address < state->other_stack.bytes.size)
        return false;
    return add_chain(stack, chain_from(sample, record), rules, view) || yields;
}
