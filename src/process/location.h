// A location is an address with its process taken away: one instruction is one location, wherever it was mapped.
// Naming and unwinding work once for each location. A frame that has no address, such as an interpreter's, is a
// location too.
#pragma once

#include <stdint.h>

enum location_kind {
    LOCATION_BINARY,   // `source` is a binary of the module map, and `address` is as the symbolizer takes it.
    LOCATION_UNPLACED, // It lies in the mapping of the binary `source`, whose file is missing or has no code there.
    LOCATION_JIT,      // `source` is a JIT module of the map, and `address` numbers its function, or is NONE.
    LOCATION_LABELLED, // `source` is a mapped file, whose path is all that there is to say.
    LOCATION_NAMED,    // A reader has named it: see frame_builder_add_named().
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
