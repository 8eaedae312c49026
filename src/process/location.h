// A location is an address with its process taken away: one instruction is one location, wherever it was mapped.
// Naming and unwinding work once for each location. A frame that has no address, such as an interpreter's, is a
// location too.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum location_kind {
    LOCATION_BINARY,   // `source` is a binary of the module map, and `address` is as the symbolizer takes it.
    LOCATION_UNPLACED, // It lies in the mapping of the binary `source`, whose file is missing or has no code there.
    LOCATION_JIT,      // `source` is a JIT module of the map, and `address` numbers its function, or is NONE.
                       // The upper half of `address` may hold an offset: see `keeps_jit_offsets` in module_map.h.
    LOCATION_LABELLED, // `source` is a mapped file, whose path is all that there is to say.
    LOCATION_NAMED,    // A reader has named it: see frame_builder_add_named().
    LOCATION_RUNTIME,  // `address` numbers one of the recording's runtime frames: see runtime/frames.h.
    LOCATION_GUEST,
    LOCATION_NO_STACK,    // time off the CPU for which there is no sample
    LOCATION_NOT_SAMPLED, // time on the CPU for which there is no sample
    LOCATION_GAP,         // time in which a hardware trace could not be followed
    LOCATION_UNTRACED,    // time in which a hardware trace was switched off
    LOCATION_UNMAPPED,
    LOCATION_ROOT, // It is no frame, but lies under a stack to say how that ends. `source` is an enum stack_end.
};

struct location {
    uint64_t address;
    uint32_t source;
    enum location_kind kind;
};

// In a callchain, a runtime frame has an address at which no code can lie: "RTF", and then the frame's number. The low
// bits leave room for the step from a call to its return address. These addresses are stored.
enum { RUNTIME_ADDRESS_TAG = 0x525446 };

static inline uint64_t runtime_frame_address(uint32_t number)
{
    return (uint64_t)RUNTIME_ADDRESS_TAG << 40 | (uint64_t)number << 8;
}

static inline bool is_runtime_address(uint64_t address)
{
    return address >> 40 == RUNTIME_ADDRESS_TAG;
}

static inline uint32_t runtime_frame_number(uint64_t address)
{
    return (uint32_t)(address >> 8);
}
