// Joining: completing a truncated stack from the same thread's other samples.
//
// A link is a frame that a thread had at one stack address with one return address. A truncated stack goes on along
// the links from its outermost frame, but only if they reach the thread's entry and no sample shows another caller
// for any of them. Samples can miss a second caller altogether, so a link must also have been seen about once for
// each doubling of the number of stacks that are to rely on it.
#pragma once

#include "unwind/stack.h"

// A frame through which truncated stacks are known to go on. The walker follows these, whether they were inferred
// here or stored in a recording.
struct join {
    uint32_t number;
    uint32_t caller;  // the number of another; at the thread's entry, one that the table lacks
    uint64_t address; // the frame's return address
};

typedef TABLE(struct join) join_table;

struct link {
    struct link_key {
        struct unwound_frame frame;
        uint64_t thread;
    } key;
    uint32_t caller; // a link, LINK_AT_ENTRY or LINK_DISPUTED, once there are witnesses
    uint32_t witnesses;
    uint64_t dependents;
    bool joinable;
};

// A zeroed set of links is empty.
struct links {
    TABLE(struct link) links;
    index_vector previous; // the last stack's links, outermost first
    join_table joins;      // the result of links_settle(), numbered as the links
};

// Learns from a stack that has not been joined. `thread` must differ between threads, and across exec.
void links_observe(struct links *links, const struct stack *stack, uint32_t thread);

// Adds what another worker has seen.
void links_merge(struct links *links, const struct links *other);

// Decides what can be joined, once all samples have been seen.
void links_settle(struct links *links);

// Returns the link of a truncated stack's outermost frame, or NONE.
uint32_t links_find(const struct links *links, const struct stack *stack, uint32_t thread);

void links_free(struct links *links);
