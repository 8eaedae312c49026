// Checks whether two profiles can be compared by function. If one lacks a module's symbols, all of that module's
// functions look new or gone.
#pragma once

#include "profile/profile.h"

struct lost_names {
    const struct module *module;   // points into the profile; NULL if no loss matters
    uint64_t samples, all_samples; // how many samples the loss touches, and how many the profile has
    bool is_lost_in_both;          // the other profile has the module too, and also lacks its names
};

// Returns the worst loss of names in `profile`. If `other` has the module's names, a loss matters when it touches at
// least `least_share` (0 to 1) of the samples. Otherwise it matters only when no usable file was found for the module,
// and it touches over half of the samples. A loss in one profile is worse than a loss in both; then more samples are
// worse.
struct lost_names lost_names_find(const struct profile *profile, const struct profile *other, double least_share);
