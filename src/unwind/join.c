#include "unwind/join.h"

#include "base/sort.h"

enum { LINK_AT_ENTRY = -2, LINK_DISPUTED = -3 };

static void witness(struct link *link, uint32_t caller, uint32_t count)
{
    link->caller = link->witnesses && link->caller != caller ? (uint32_t)LINK_DISPUTED : caller;
    link->witnesses += MIN(count, UINT32_MAX - link->witnesses);
}

// `depth` counts from the outermost frame.
static struct link_key key_at(const struct stack *stack, size_t depth, uint32_t thread)
{
    return (struct link_key){stack->unwound.items[stack->unwound.count - 1 - depth], thread};
}

// The innermost frame has no link, because its address is no return address.
static size_t count_links(const struct stack *stack)
{
    return stack->unwound.count ? stack->unwound.count - 1 : 0;
}

void links_observe(struct links *links, const struct stack *stack, uint32_t thread)
{
    index_vector *previous = &links->previous;
    uint32_t caller = stack->end == STACK_COMPLETE ? (uint32_t)LINK_AT_ENTRY : NONE;
    uint64_t caller_stack_pointer = UINT64_MAX;
    for (size_t depth = 0; depth < count_links(stack); depth++) {
        struct link_key key = key_at(stack, depth, thread);
        // Consecutive samples mostly share their outer frames, which then need no lookup.
        if (depth == previous->count || memcmp(&links->links.items[previous->items[depth]], &key, sizeof key) != 0) {
            previous->count = depth;
            vector_push(previous, table_intern(&links->links, &key));
        }
        struct link *link = &links->links.items[previous->items[depth]];
        // Links lead up the stack only, so that they cannot form a ring.
        if (caller != NONE && key.frame.stack_pointer && key.frame.stack_pointer < caller_stack_pointer)
            witness(link, caller, 1);
        link->dependents += depth == 0 && stack_outgrew_copy(stack);
        caller = previous->items[depth];
        caller_stack_pointer = key.frame.stack_pointer;
    }
}

uint32_t links_find(const struct links *links, const struct stack *stack, uint32_t thread)
{
    if (!count_links(stack))
        return NONE;
    struct link_key key = key_at(stack, 0, thread);
    return table_find(&links->links, &key);
}

static bool is_link(uint32_t caller)
{
    return caller < (uint32_t)LINK_DISPUTED;
}

void links_merge(struct links *links, const struct links *other)
{
    AUTO_FREE uint32_t *numbers = allocate(other->links.count, sizeof *numbers);
    table_reserve(&links->links, other->links.count);
    for (size_t i = 0; i < other->links.count; i++)
        numbers[i] = table_intern(&links->links, &other->links.items[i].key);
    for (size_t i = 0; i < other->links.count; i++) {
        const struct link *theirs = &other->links.items[i];
        struct link *ours = &links->links.items[numbers[i]];
        ours->dependents += theirs->dependents;
        if (theirs->witnesses)
            witness(ours, is_link(theirs->caller) ? numbers[theirs->caller] : theirs->caller, theirs->witnesses);
    }
}

struct ordered_link {
    uint64_t stack_pointer;
    uint32_t link;
};

void links_settle(struct links *links)
{
    struct link *all = links->links.items;
    AUTO_FREE VECTOR(struct ordered_link) order = {0}; // callees before their callers
    // Only what lies above a truncated stack matters.
    for (uint32_t start = 0; start < links->links.count; start++) {
        for (uint32_t link = start; all[start].dependents && is_link(link) && !all[link].joinable;
             link = all[link].witnesses ? all[link].caller : NONE) {
            all[link].joinable = true;
            vector_push(&order, (struct ordered_link){all[link].key.frame.stack_pointer, link});
        }
    }
    vector_sort_by_number(&order);
    for_each (entry, &order) {
        struct link *link = &all[entry->link];
        // With n witnesses, a second caller as common as the first stays unseen once in 2^n times.
        bool well_seen = link->witnesses >= 64 || link->dependents <= UINT64_C(1) << link->witnesses;
        link->joinable = link->witnesses && link->caller != (uint32_t)LINK_DISPUTED && well_seen;
        if (link->joinable && is_link(link->caller))
            all[link->caller].dependents += link->dependents;
    }
    for (size_t i = order.count; i-- > 0;) {
        struct link *link = &all[order.items[i].link];
        link->joinable = link->joinable && (!is_link(link->caller) || all[link->caller].joinable);
        if (link->joinable)
            *table_entry(&links->joins, &order.items[i].link) =
                (struct join){order.items[i].link, link->caller, link->key.frame.address + 1};
    }
}

void links_free(struct links *links)
{
    table_free(&links->links);
    table_free(&links->joins);
    vector_free(&links->previous);
}
