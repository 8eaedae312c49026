// Finds where the functions that hold a profile's addresses begin and end.
#pragma once

#include "profile/profile.h"
#include "symbols/query.h"

// Adds the extents of an answered query to the profile. It adds none for the kernel, or for code that was not found.
void add_extents(struct profile *profile, uint32_t module, const struct symbol_query *query);
