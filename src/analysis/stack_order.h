// Orders stacks and threads by their content, so that outputs do not depend on the profile's own numbers.
#pragma once

#include "profile/profile.h"

// Returns each stack's position when all are sorted from the root, first by name, as an array to free().
uint32_t *rank_stacks(const struct profile *profile);

// Orders threads by pid, tid, name and the name of their process.
int compare_thread_contents(const struct profile *profile, const struct thread *a, const struct thread *b);
