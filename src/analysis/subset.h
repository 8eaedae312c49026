// A profile with only some of another's samples. It shares all the rest, and so is only to be read.
#pragma once

#include "profile/profile.h"

static inline struct profile subset_of(const struct profile *profile,
                                       bool (*keeps)(const struct sample *sample, uint32_t key), uint32_t key)
{
    struct profile subset = *profile;
    memset(&subset.samples, 0, sizeof subset.samples);
    for_each (sample, &profile->samples)
        if (keeps(sample, key))
            profile_add_sample(&subset, *sample);
    return subset;
}

static inline void subset_free(struct profile *subset)
{
    table_free(&subset->samples);
}
