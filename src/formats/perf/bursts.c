#include "formats/perf/bursts.h"

void bursts_scan(struct bursts *bursts, const struct perf_sample *sample, uint64_t position, uint64_t usual)
{
    struct last_sample *last = table_entry(&bursts->last, (&(struct last_sample_key){sample->event, sample->tid}));
    uint64_t gap = sample->time - last->time;
    // Ordinary gaps vary on both sides of the usual one, so shortening those would lose time.
    if (last->time && gap < usual / 2) {
        table_entry(&bursts->samples, &position)->duration = gap;
        // The first of a burst has no near sample before it, but its period is the smallest.
        if (last->period <= sample->period && table_find(&bursts->samples, &last->position) == NONE)
            table_entry(&bursts->samples, &last->position)->duration = gap;
    }
    *last = (struct last_sample){last->key, position, sample->time, sample->period};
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
