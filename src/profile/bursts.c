#include "profile/bursts.h"

void bursts_scan(struct bursts *bursts, struct paced_sample sample, uint64_t usual)
{
    struct paced_sample *last = table_entry(&bursts->last, &sample.key);
    uint64_t gap = sample.time - last->time;
    // Ordinary gaps vary on both sides of the usual one, so shortening those would lose time.
    if (last->time && gap < usual / 2) {
        table_entry(&bursts->samples, &sample.position)->duration = gap;
        // The first of a burst has no near sample before it, but its period is the smallest.
        if (last->period <= sample.period && table_find(&bursts->samples, &last->position) == NONE)
            table_entry(&bursts->samples, &last->position)->duration = gap;
    }
    *last = sample;
}

uint64_t bursts_duration(const struct bursts *bursts, uint64_t position, uint64_t usual)
{
    uint32_t entry = table_find(&bursts->samples, &position);
    return entry == NONE ? usual : bursts->samples.items[entry].duration;
}

void bursts_free(struct bursts *bursts)
{
    table_free(&bursts->last);
    table_free(&bursts->samples);
}

void timeline_find_durations(struct profile *profile)
{
    CLEANUP(bursts_free) struct bursts bursts = {0};
    struct timed_sample *samples = profile->timeline.samples.items;
    size_t count = profile->timeline.samples.count;
    for (size_t i = 0; i < count; i++) {
        uint32_t usual = event_interval(profile, &profile->events.items[samples[i].event]);
        struct paced_sample_key key = {samples[i].event, profile->threads.items[samples[i].thread].tid};
        if (usual)
            bursts_scan(&bursts, (struct paced_sample){key, i, samples[i].time, samples[i].weight}, usual);
    }
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &profile->events.items[samples[i].event];
        samples[i].duration = event_unit(profile, event)->kind == UNIT_NANOSECONDS
                                  ? samples[i].weight
                                  : bursts_duration(&bursts, i, event_interval(profile, event));
    }
}
