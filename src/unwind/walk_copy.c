// Walks a copy of a thread's stack by its binaries' call frame information.
#include "unwind/walk.h"

// More than fit in the largest copy of a stack. Only signal frames that point at each other get here.
enum { MAX_UNWOUND_FRAMES = 16384 };

enum { LEAST_PREFETCHED = 256, MOST_PREFETCHED = 8192 };

// Stops at the first frame that has no shortcut, before pushing it.
static void unwind_compactly(struct walk *walk, struct unwind_state *state)
{
    struct walker *walker = walk->walker;
    struct compact_frame frame;
    if (!compact_frame_of(state, &frame))
        return;
    size_t depth = walker->unwound.count;
    while (walker->unwound.count < MAX_UNWOUND_FRAMES - 1) {
        struct unwound_frame unwound = {frame.address, frame.stack_pointer};
        uint32_t location = resolver_lookup(&walker->resolver, walk->user, frame.address);
        if (!compact_rule_step(
                state, location_rule(&walker->resolver, state->architecture, location, frame.address).compact, &frame))
            break;
        vector_push(&walker->unwound, unwound);
        push_location(walker, location, unwound.address);
    }
    if (walker->unwound.count > depth)
        compact_frame_expand(state, frame);
}

// Gives the last step's result and rule.
static enum step_result unwind_frames(struct walk *walk, struct unwind_state state, bool hurries,
                                      const struct unwind_rule **rule)
{
    struct walker *walker = walk->walker;
    const struct architecture *architecture = state.architecture;
    enum step_result result;
    do {
        if (hurries)
            unwind_compactly(walk, &state);
        struct unwound_frame frame = {.address = unwind_lookup_address(&state)};
        unwind_register(&state, architecture->stack_pointer, &frame.stack_pointer);
        vector_push(&walker->unwound, frame);
        *rule =
            location_rule(&walker->resolver, architecture, push(walk, walk->user, frame.address), frame.address).rule;
        result = unwind_step(&state, *rule);
        // The rule took the stack pointer from a register that a shortcut has forgotten.
        if (hurries && result == STEP_TAKEN && (*rule)->kind == RULE_CFI &&
            !unwind_register(&state, architecture->stack_pointer, &frame.stack_pointer))
            return STEP_FAILED;
    } while (result == STEP_TAKEN && walker->unwound.count < MAX_UNWOUND_FRAMES);
    return result;
}

void walk_stack_copy(struct walk *walk, const struct unwind_state *state)
{
    struct walker *walker = walk->walker;
    size_t leaf = walker->locations.count;
    const struct unwind_rule *rule;
    enum step_result result = unwind_frames(walk, *state, true, &rule);
    if (result == STEP_FAILED) {
        walker->locations.count = leaf;
        walker->addresses.count = MIN(walker->addresses.count, leaf);
        walker->unwound.count = 0;
        result = unwind_frames(walk, *state, false, &rule);
    }
    walker->end = result == STEP_AT_ENTRY ? STACK_COMPLETE : STACK_BROKEN_UNWIND;
    // A frame pointer may be any number, so past a copy that was not full it shows nothing.
    if (result == STEP_OFF_COPY && (walk->sample->stack_is_cut || rule->kind == RULE_CFI))
        walker->end = walk->sample->stack_is_cut ? STACK_COPY_ENDED : STACK_COPY_STOPPED;
    if (leaf == 0 && walk->sample->ip) {
        walker->locations.items[leaf] = resolver_lookup(&walker->resolver, walk->user, walk->sample->ip);
        if (walker->keeps_addresses)
            walker->addresses.items[leaf] = walk->sample->ip;
    }
    walk->chain_length = 0;
}

// Each frame is another cache miss, which depends on the one before. The copy is unwound about as far as the last was.
void walker_expect(const struct walker *walker, const struct perf_sample *sample)
{
    const struct unwound_frame *innermost = walker->unwound.items;
    uint64_t used = walker->unwound.count ? vector_last(&walker->unwound)->stack_pointer - innermost->stack_pointer : 0;
    size_t size = MIN(used, MOST_PREFETCHED) + LEAST_PREFETCHED;
    prefetch_bytes((struct bytes){sample->stack.next, MIN(size, cursor_left(&sample->stack))});
}
