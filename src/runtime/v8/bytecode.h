// Names the frames of unoptimized functions, interpreted or baseline. Such a frame holds the closure and the bytecode.
// A closure is often young, so by the time we read it, it may have moved or died; bytecode seldom moves, but does not
// know its function. A frame is therefore named only by a function that is seen to have that very bytecode.
#pragma once

#include "runtime/v8/functions.h"

// What a frame holds. `offset` counts from the first bytecode, and is NONE if it is not known.
struct v8_bytecode_frame {
    uint64_t closure, bytecode;
    uint32_t offset;
};

// A proof lasts for the collector's era.
struct v8_bytecode {
    uint64_t address;
    uint64_t era;
    uint64_t valid_from; // Earlier samples may be of another function that had this address.
    uint32_t function;
};

struct v8_bytecode_site {
    struct v8_bytecode_site_key {
        uint32_t function, offset;
    } key;
    uint64_t frame;
};

// Set `functions`, which is borrowed, and zero the rest. It must be cleared whenever that is.
struct v8_bytecodes {
    struct v8_functions *functions;
    TABLE(struct v8_bytecode) proven;
    TABLE(struct v8_bytecode_site) sites;
};

// Rounds are the epochs of the remote cache. They count from 1, so that a zeroed entry has no proof.
static inline uint64_t v8_round(const struct v8_heap *heap)
{
    return heap->memory->cache->epoch + 1;
}

// Returns the runtime frame, or 0 if no function can be proven. `is_certain` says that the frame is known to be an
// unoptimized one. Any other may have a stale word in the bytecode's place, so its own closure must be the proof.
uint64_t v8_bytecode_frame(struct v8_bytecodes *bytecodes, struct v8_bytecode_frame frame, bool is_certain);

// These return the bytecode of a SharedFunctionInfo, and that which baseline code was compiled from. The caller must
// check its type.
uint64_t v8_bytecode_of(const struct v8_heap *heap, uint64_t shared);
uint64_t v8_bytecode_of_baseline(const struct v8_heap *heap, uint64_t code);

// Returns the number of bytes of bytecode, or 0 if this is no bytecode.
uint32_t v8_bytecode_length(const struct v8_heap *heap, uint64_t bytecode);

// Finds a bytecode's position in the script. Returns false, and sets it to NONE, if there is no table to tell.
bool v8_bytecode_position(struct v8_heap *heap, uint64_t bytecode, uint32_t offset, uint32_t *position);

void v8_bytecodes_clear(struct v8_bytecodes *bytecodes);
