// What the parts of the walker share: the walk of one sample.
#pragma once

#include "unwind/walker.h"

struct walk {
    struct walker *walker;
    const struct perf_sample *sample;
    const struct perf_event *event;
    const struct architecture *architecture; // may be NULL
    const struct space_view *user, *kernel;
    struct cursor user_chain; // what the callchain has after its user marker
    size_t chain_length;
};

static inline void push_location(struct walker *walker, uint32_t location, uint64_t address)
{
    vector_push(&walker->locations, location);
    if (walker->keeps_addresses)
        vector_push(&walker->addresses, address);
}

static inline uint32_t push(struct walk *walk, const struct space_view *view, uint64_t address)
{
    uint32_t location = resolver_lookup(&walk->walker->resolver, view, address);
    push_location(walk->walker, location, address);
    return location;
}

static inline bool is_marker(uint64_t entry)
{
    return entry >= (uint64_t)PERF_CONTEXT_MAX;
}

const struct scene *set_scene(struct walker *walker, const struct perf_sample *sample, uint64_t moment);

void walk_stack_copy(struct walk *walk, const struct unwind_state *state);
