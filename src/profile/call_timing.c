#include "profile/call_timing.h"

#include "base/sort.h"

enum { SIGNIFICANT_BITS = 8 };

const char *call_outcome_phrase(enum call_outcome outcome)
{
    static const char *const phrases[CALL_OUTCOME_COUNT] = {
        [CALL_FINISHED] = "returned",
        [CALL_UNWOUND] = "ended by an exception or a longjmp",
        [CALL_OPEN_AT_START] = "open at the start",
        [CALL_OPEN_AT_END] = "open at the end",
        [CALL_ABANDONED] = "left at an unknown time",
        [CALL_LOST] = "with a lost event",
    };
    return phrases[outcome];
}

static inline __attribute__((always_inline)) void add_bucket(struct function_calls *calls, struct duration_bucket more)
{
    struct duration_bucket *bucket = table_entry(&calls->durations, &more.rank);
    bucket->least = bucket->count ? MIN(bucket->least, more.least) : more.least;
    bucket->most = MAX(bucket->most, more.most);
    bucket->count += more.count;
    bucket->sum += more.sum;
}

void call_timing_exit(call_timing *timing, uint32_t function, uint64_t duration)
{
    uint64_t dropped = duration >> SIGNIFICANT_BITS ? 64 - SIGNIFICANT_BITS - (unsigned)__builtin_clzll(duration) : 0;
    uint64_t rank = dropped << SIGNIFICANT_BITS | duration >> dropped;
    add_bucket(call_timing_of(timing, function), (struct duration_bucket){rank, 1, duration, duration, duration});
}

void call_timing_merge(call_timing *timing, uint32_t function, const struct function_calls *more)
{
    struct function_calls *calls = call_timing_of(timing, function);
    calls->count += more->count;
    for_each (bucket, &more->durations)
        add_bucket(calls, *bucket);
}

// Returns the duration that `percent` of the calls do not exceed. A bucket knows only its extremes and its mean.
static uint64_t percentile(const struct duration_bucket *bucket, uint64_t count, unsigned percent)
{
    uint64_t position = count - count * (100 - percent) / 100;
    for (; position > bucket->count; bucket++)
        position -= bucket->count;
    return position == 1 ? bucket->least : position == bucket->count ? bucket->most : bucket->sum / bucket->count;
}

struct call_summary call_timing_summarize(const call_timing *timing, uint32_t function)
{
    const struct function_calls *calls = function < timing->count ? timing->items[function] : NULL;
    if (!calls || !calls->durations.count)
        return (struct call_summary){.calls = calls ? calls->count : 0};
    size_t count = calls->durations.count;
    AUTO_FREE struct duration_bucket *sorted =
        memcpy(allocate(count, sizeof *sorted), calls->durations.items, count * sizeof *sorted);
    sort_by_number(sorted, count, sizeof *sorted);
    struct call_summary summary = {.calls = calls->count, .least = sorted[0].least, .most = sorted[count - 1].most};
    for (size_t i = 0; i < count; i++)
        summary.finished_calls += sorted[i].count;
    summary.median = percentile(sorted, summary.finished_calls, 50);
    summary.percentile_99 = percentile(sorted, summary.finished_calls, 99);
    return summary;
}

void call_timing_histogram(const call_timing *timing, uint32_t function, uint64_t counts[64])
{
    memset(counts, 0, 64 * sizeof *counts);
    if (function < timing->count && timing->items[function])
        for_each (bucket, &timing->items[function]->durations)
            counts[63 - __builtin_clzll(bucket->least | 1)] += bucket->count;
}

void call_timing_free(call_timing *timing)
{
    for_each (calls, timing) {
        if (*calls)
            table_free(&(*calls)->durations);
        free(*calls);
    }
    vector_free(timing);
}
