// Ordering stacks by what they hold.
#pragma once

#include "profile/profile.h"

// Each stack's position when they are sorted from the root, by name and then by all else; to free().
uint32_t *rank_stacks(const struct profile *profile);
