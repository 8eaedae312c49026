// Addresses as the Firefox Profiler counts them: from the start of a library's first segment, in 31 bits.
#pragma once

#include "profile/profile.h"

struct native_address {
    uint32_t offset;      // or NONE
    uint32_t start, size; // of the function; both are 0 if it is not known
};

static inline struct native_address native_address_of(const struct profile *profile, const struct frame *frame)
{
    uint32_t found = table_find(&profile->extents, (&(struct extent_key){frame->address, frame->module}));
    // An exact trace is shown by whole calls, so its addresses say nothing about instructions.
    if (found != NONE && !profile->trace.is_exact) {
        struct extent extent = profile->extents.items[found];
        uint64_t base = profile->modules.items[frame->module].base_address;
        if (extent.start >= base && extent.end > extent.start && extent.end - base <= INT32_MAX)
            return (struct native_address){(uint32_t)(frame->address - base), (uint32_t)(extent.start - base),
                                           (uint32_t)(extent.end - extent.start)};
    }
    // The profiler asks for a file only on behalf of an address, so the frames of scripts get the address 0.
    return (struct native_address){.offset = frame->file && frame->module != NONE ? 0 : NONE};
}
