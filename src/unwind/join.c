#include "unwind/join.h"

#include "base/sort.h"

static void witness(struct link *link, uint32_t caller, uint32_t count)
{
    link->caller = link->witnesses && link->caller != caller ? (uint32_t)LINK_DISPUTED : caller;
    link->witnesses += MIN(count, UINT32_MAX - link->witnesses);
}

static bool is_link_of(const struct link *link, struct link_key key)
{
    return link->key.stack_pointer == key.stack_pointer && link->key.location == key.location &&
           link->key.thread == key.thread;
}

// `depth` counts from the outermost frame.
static struct link_key key_at(const struct walker *walker, size_t depth, uint32_t thread)
{
    return (struct link_key){walker->unwound.items[walker->unwound.count - 1 - depth].stack_pointer,
                             walker->locations.items[walker->locations.count - 1 - depth], thread};
}

// Consecutive samples mostly share their outer frames.
static void find_links(struct links *links, const struct walker *walker, size_t count, uint32_t thread)
{
    size_t shared = 0;
    while (shared < MIN(count, links->previous.count) &&
           is_link_of(&links->links.items[links->previous.items[shared]], key_at(walker, shared, thread)))
        shared++;
    for (enum prefetch_stage stage = PREFETCH_SLOT; stage <= PREFETCH_ITEM; stage++) {
        for (size_t depth = shared; depth < count; depth++) {
            struct link_key key = key_at(walker, depth, thread);
            table_prefetch(&links->links, &key, stage);
        }
    }
    links->previous.count = shared;
    for (size_t depth = shared; depth < count; depth++) {
        struct link_key key = key_at(walker, depth, thread);
        vector_push(&links->previous, table_intern(&links->links, &key));
        links->links.items[*vector_last(&links->previous)].address = walker->unwound.items[count - depth].address;
    }
}

uint32_t links_observe(struct links *links, const struct walker *walker, uint32_t thread)
{
    // The innermost frame is left out, for its address is no return address.
    size_t count = walker->unwound.count ? walker->unwound.count - 1 : 0;
    find_links(links, walker, count, thread);
    uint32_t caller = walker->end == STACK_COMPLETE ? (uint32_t)LINK_AT_ENTRY : NONE;
    uint64_t caller_stack_pointer = UINT64_MAX;
    for_each (number, &links->previous) {
        struct link *link = &links->links.items[*number];
        // Links lead up the stack only, so that they cannot form a ring.
        if (caller != NONE && link->key.stack_pointer && link->key.stack_pointer < caller_stack_pointer)
            witness(link, caller, 1);
        caller = *number;
        caller_stack_pointer = link->key.stack_pointer;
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

uint32_t *links_merge(struct links *links, const struct links *other, const uint32_t *locations)
{
    uint32_t *numbers = allocate(other->links.count, sizeof *numbers);
    table_reserve(&links->links, other->links.count);
    for (size_t i = 0; i < other->links.count; i++) {
        struct link_key key = other->links.items[i].key;
        key.location = locations[key.location];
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
    }
    vector_free(&order);
}

bool links_callers(const struct links *links, uint32_t link, index_vector *locations)
{
    const struct link *all = links->links.items;
    locations->count = 0;
    if (!all[link].joinable)
        return false;
    while (is_link(link = all[link].caller))
        vector_push(locations, all[link].key.location);
    return true;
}

void links_free(struct links *links)
{
    table_free(&links->links);
    vector_free(&links->previous);
}
