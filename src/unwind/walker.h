// Turns a sample into the locations of its stack, by whichever means the stack was recorded. Each thread has its own
// walker, because the walker caches addresses and unwind rules.
#pragma once

#include "unwind/rule_cache.h"
#include "unwind/sample.h"
#include "unwind/stack.h"

struct walker_options {
    uint64_t expected_samples; // sizes the caches; may be 0
    bool checks_leaves;        // Set `misses_caller`, which takes the binaries' CFI.
    bool keeps_addresses;      // Fill in `addresses`.
    const struct links *links; // Complete truncated copies from these, once they are settled; may be NULL.
};

// The address spaces of the last sample. They are reused while the process and the mappings are unchanged.
struct sample_context {
    uint32_t pid;
    size_t epoch;
    bool lasts_for_epoch;
    struct space_view user, kernel;
};

// The last list of return addresses as it was recorded, and a location for each.
struct known_chain {
    uint32_t view;
    number_vector entries;
    index_vector locations;
};

// Others may use `resolver`, and read `stack`: a stack reader finds the frames so far in it. The rest is private.
struct walker {
    struct resolver resolver;
    struct walker_options options;
    struct rule_cache rules;
    struct sample_context context;
    struct known_chain previous;
    struct stack stack;
};

// The walker must not move. The map must outlive it. A zeroed walker may be freed.
void walker_init(struct walker *walker, struct module_map *module_map, struct walker_options options);
void walker_free(struct walker *walker);

// Returns the sample's stack, which lasts until the next walk. It cannot fail: the stack's `end` says how far it got.
const struct stack *walker_walk(struct walker *walker, const struct stack_sample *sample);

// Prefetches the stack copy of the sample that is to be walked next.
void walker_prefetch(const struct walker *walker, const struct stack_sample *sample);

// What a cache of walked stacks needs to know of a sample.
struct callchain_key {
    struct location_query leaf;
    uint64_t callers[2]; // a hash of all that decides the rest of the stack, and how it ends
};

// Computes the key without walking. Returns false if the recorded addresses alone do not decide the stack.
bool walker_callchain_key(struct walker *walker, const struct stack_sample *sample, struct callchain_key *key);
