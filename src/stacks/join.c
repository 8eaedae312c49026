#include "stacks/join.h"

static void witness(struct link *link, uint32_t caller, uint32_t count)
{
    link->caller = link->witnesses && link->caller != caller ? (uint32_t)LINK_DISPUTED : caller;
    link->witnesses += MIN(count, UINT32_MAX - link->witnesses);
}

uint32_t links_observe(struct links *links, const struct walker *walker, uint32_t thread)
{
    // The innermost frame is left out, for its address is no return address.
    size_t count = walker->unwound.count ? walker->unwound.count - 1 : 0;
    uint32_t caller = walker->end == STACK_COMPLETE ? (uint32_t)LINK_AT_ENTRY : NONE;
    uint64_t caller_stack_pointer = UINT64_MAX;
    for (size_t depth = 0; depth < count; depth++) {
        struct link_key key = {walker->unwound.items[count - depth].stack_pointer,
                               walker->sites.items[walker->sites.count - 1 - depth], thread};
        if (depth == links->previous.count)
            vector_push(&links->previous, table_intern(&links->links, &key));
        // Consecutive samples mostly share their outer frames.
        uint32_t *number = &links->previous.items[depth];
        if (memcmp(&links->links.items[*number].key, &key, sizeof key) != 0)
            *number = table_intern(&links->links, &key);
        links->links.items[*number].address = walker->unwound.items[count - depth].address;
        // Links lead up the stack only, so that they cannot form a ring.
        if (caller != NONE && key.stack_pointer && key.stack_pointer < caller_stack_pointer)
            witness(&links->links.items[*number], caller, 1);
        caller = *number;
        caller_stack_pointer = key.stack_pointer;
    }
    if ((walker->end != STACK_COPY_ENDED && walker->end != STACK_COPY_STOPPED) || !count)
        return NONE;
    links->links.items[links->previous.items[0]].dependents++;
    return links->previous.items[0];
}

static bool is_link(uint32_t caller)
{
    return caller < (uint32_t)LINK_DISPUTED;
}

uint32_t *links_merge(struct links *links, const struct links *other, const uint32_t *sites)
{
    uint32_t *numbers = allocate(other->links.count, sizeof *numbers);
    for (size_t i = 0; i < other->links.count; i++) {
        struct link_key key = other->links.items[i].key;
        key.site = sites[key.site];
        numbers[i] = table_intern(&links->links, &key);
    }
    for (size_t i = 0; i < other->links.count; i++) {
        const struct link *theirs = &other->links.items[i];
        struct link *ours = &links->links.items[numbers[i]];
        ours->address = theirs->address;
        ours->dependents += theirs->dependents;
        if (theirs->witnesses)
            witness(ours, is_link(theirs->caller) ? numbers[theirs->caller] : theirs->caller, theirs->witnesses);
    }
    return numbers;
}

struct ordered_link {
    uint64_t stack_pointer;
    uint32_t link;
};

void links_settle(struct links *links)
{
    struct link *all = links->links.items;
    VECTOR(struct ordered_link) order = {0}; // callees before their callers
    // Only what lies above a truncated stack matters.
    for (uint32_t start = 0; start < links->links.count; start++) {
        for (uint32_t link = start; all[start].dependents && is_link(link) && !all[link].joinable;
             link = all[link].witnesses ? all[link].caller : NONE) {
            all[link].joinable = true;
            vector_push(&order, (struct ordered_link){all[link].key.stack_pointer, link});
        }
    }
    vector_sort(&order, compare_first_number);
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
    }
    vector_free(&order);
}

bool links_callers(const struct links *links, uint32_t link, index_vector *sites)
{
    const struct link *all = links->links.items;
    sites->count = 0;
    if (!all[link].joinable)
        return false;
    while (is_link(link = all[link].caller))
        vector_push(sites, all[link].key.site);
    return true;
}

void links_free(struct links *links)
{
    table_free(&links->links);
    vector_free(&links->previous);
}
