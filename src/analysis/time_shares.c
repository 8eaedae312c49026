#include "analysis/time_shares.h"

bool is_weighed_with_waits(const struct profile *profile)
{
    for_each (event, &profile->events)
        if (event->shown && event->kind == EVENT_OFF_CPU)
            return profile->unit.kind == UNIT_NANOSECONDS && !profile->trace.is_exact;
    return false;
}

struct profile profile_counting_microseconds(const struct profile *profile)
{
    struct profile view = profile_without_samples(profile);
    uint64_t samples = 0, microseconds = 0;
    for_each (sample, &profile->samples) {
        struct sample copy = *sample;
        samples += copy.amount.count;
        microseconds += copy.amount.count = MAX(copy.amount.weight / 1000, 1);
        profile_add_sample(&view, copy);
    }
    // Nothing is known of a lost sample, so it stands for an average one.
    view.lost_samples *= MAX(microseconds / MAX(samples, 1), 1);
    view.throttles *= MAX(microseconds / MAX(samples, 1), 1);
    return view;
}
