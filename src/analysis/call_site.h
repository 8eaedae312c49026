// Finds where in a program a thread went off the CPU. Every such stack ends in the scheduler, so its leaf says nothing.
#pragma once

#include "profile/profile.h"

struct call_site {
    const struct frame *caller; // the innermost frame of the user's own code; NULL if the stack is empty
    const char *waited_in;      // the function that it called, "[preempted]", "[allocator]" or "[unknown]"
};

// Returns how likely each frame is to be the user's own code, as an array to free() that is for find_call_site().
uint8_t *rank_frames(const struct profile *profile);

// The result points into the profile.
struct call_site find_call_site(const struct profile *profile, const uint8_t *ranks, uint32_t stack);

// Whether the profile weighs bytes or allocations, so that its call sites are those of an allocator.
bool is_heap_profile(const struct profile *profile);
