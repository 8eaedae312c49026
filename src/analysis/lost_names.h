// Checks whether two profiles can be compared by function. If one lacks a module's symbols, all of that module's
// functions look new or gone.
#pragma once

#include "profile/profile.h"

struct lost_names {
    const struct module *module; // NULL if nothing that matters is lost
    uint64_t samples, all_samples;
    bool is_lost_in_both;
};

// Finds the module without names that is on most of the samples of `profile`. It matters from `least_share` (0 to 1) of
// the samples on if `other` has its names. Otherwise it matters only if its file is gone and it is on most samples.
struct lost_names lost_names_find(const struct profile *profile, const struct profile *other, double least_share);
