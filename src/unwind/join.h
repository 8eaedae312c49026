// Completing a truncated stack from the same thread's other samples.
//
// A link is a frame that a thread had at one stack address with one return address. A truncated stack goes on along
// the links from its outermost frame, but only if they reach the thread's entry and no sample shows another caller
// for any of them. Samples can miss a second caller altogether, so a link must also have been seen about once for
// each doubling of the number of stacks that are to rely on it.
#pragma once

#include "process/resolver.h"
#include "unwind/walker.h"

struct link_key {
    uint64_t stack_pointer;
    uint32_t location, thread;
};

struct link {
    struct link_key key;
    uint32_t caller; // a link, LINK_AT_ENTRY or LINK_DISPUTED, once there are witnesses
    uint32_t witnesses;
    uint64_t dependents;
    uint64_t address; // as in struct unwound_frame
    bool joinable;
};

enum { LINK_AT_ENTRY = -2, LINK_DISPUTED = -3 };

// A zeroed one is empty.
struct links {
    TABLE(struct link) links;
    index_vector previous; // the last stack's links, outermost first
};

// Learns from the walker's last stack. `thread` must differ between threads, and across exec.
// If the stack was truncated, returns the link at which to join it; else NONE.
uint32_t links_observe(struct links *links, const struct walker *walker, uint32_t thread);

// Adds what another worker has seen. `locations` renumbers its sites. Returns its links' new numbers, to free().
uint32_t *links_merge(struct links *links, const struct links *other, const uint32_t *locations);

// Decides what can be joined, when all samples have been seen.
void links_settle(struct links *links);

// Replaces `locations` with those of the link's callers, innermost first. Fails if it cannot be joined.
bool links_callers(const struct links *links, uint32_t link, index_vector *locations);

void links_free(struct links *links);
