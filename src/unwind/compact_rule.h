// The fast path of unwinding. Nearly every step needs only the stack pointer, the frame pointer and the return address,
// so a compact rule follows those and forgets the other registers. If a later step then fails, the caller must start
// again with full rules.
#pragma once

#include "unwind/state.h"

// Slots count words below the CFA. A zeroed rule makes every step fail.
struct compact_rule {
    uint32_t cfa_offset;
    bool from_frame_pointer;
    uint8_t return_slot, frame_pointer_slot; // the second is 0 if the register is as it was
    uint8_t last_slot;
};

struct compact_frame {
    uint64_t stack_pointer, frame_pointer;
    uint64_t address; // as from unwind_lookup_address()
};

// Returns the compact form of a rule, or a zeroed one if it has none.
struct compact_rule compact_rule_of(const struct architecture *architecture, const struct unwind_rule *rule);

// Fills in `frame`. Returns false if compact rules cannot start from this state.
bool compact_frame_of(const struct unwind_state *state, struct compact_frame *frame);

// Puts the frame back into the state, after at least one compact step.
void compact_frame_expand(struct unwind_state *state, struct compact_frame frame);

// Moves `frame` to its caller. Returns false, and changes nothing, unless unwind_step() would give STEP_TAKEN.
static inline bool compact_rule_step(const struct unwind_state *state, struct compact_rule compact,
                                     struct compact_frame *frame)
{
    uint64_t cfa = (compact.from_frame_pointer ? frame->frame_pointer : frame->stack_pointer) + compact.cfa_offset;
    uint64_t top = cfa - state->stack_address, return_address;
    if (!compact.last_slot || cfa <= frame->stack_pointer || top < compact.last_slot * sizeof(uint64_t) ||
        top > cursor_left(&state->stack))
        return false;
    const uint8_t *slots = state->stack.next + top;
    memcpy(&return_address, slots - compact.return_slot * sizeof(uint64_t), sizeof(uint64_t));
    if (!return_address)
        return false;
    if (compact.frame_pointer_slot)
        memcpy(&frame->frame_pointer, slots - compact.frame_pointer_slot * sizeof(uint64_t), sizeof(uint64_t));
    frame->stack_pointer = cfa;
    frame->address = (return_address & state->architecture->address_mask) - 1;
    return true;
}
