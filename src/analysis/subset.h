// A read-only view of a profile that has only some of its samples.
#pragma once

#include "profile/profile.h"

// Returns a profile to which samples can be added. All its other tables are borrowed, so free it with
// profile_subset_free() and never with profile_free().
static inline struct profile profile_without_samples(const struct profile *profile)
{
    struct profile subset = *profile;
    memset(&subset.samples, 0, sizeof subset.samples);
    return subset;
}

// Returns such a profile with the samples for which `keeps` is true.
static inline struct profile profile_subset(const struct profile *profile,
                                            bool (*keeps)(const struct sample *sample, uint32_t key), uint32_t key)
{
    struct profile subset = profile_without_samples(profile);
    for_each (sample, &profile->samples)
        if (keeps(sample, key))
            profile_add_sample(&subset, *sample);
    return subset;
}

// Borrows the tables anew, as is needed after the profile's have grown.
static inline void profile_subset_follow(struct profile *subset, const struct profile *profile)
{
    __typeof__(subset->samples) samples = subset->samples;
    *subset = *profile;
    subset->samples = samples;
}

static inline void profile_subset_free(struct profile *subset)
{
    table_free(&subset->samples);
}
