#include "analysis/trial.h"

#include "base/clock.h"

#include <math.h>

// A function is named once its growth is this many standard errors of sampling. Its interval needs this many pairs to
// be nearly as narrow as that.
enum { ERRORS_TO_NAME = 4, PAIRS_TO_NAME = 20 };

static struct metric_change judge_metric(const run_pair_vector *pairs, enum metric metric, difference_vector *ratios)
{
    struct metric_change result = {.is_measured = true};
    for_each (pair, pairs) {
        double before = (double)pair->sides[BEFORE].of[metric], after = (double)pair->sides[AFTER].of[metric];
        if (before == 0 || after == 0)
            return (struct metric_change){0};
        result.means[BEFORE] += before / (double)pairs->count;
        result.means[AFTER] += after / (double)pairs->count;
        vector_push(ratios, log(after / before));
    }
    struct interval shift = sequential_interval(ratios);
    result.change =
        (struct interval){expm1(shift.estimate), isinf(shift.low) ? shift.low : expm1(shift.low), expm1(shift.high)};
    return result;
}

struct trial_result trial_judge(const run_pair_vector *pairs, double gate)
{
    struct trial_result result = {.pair_count = pairs->count, .gate = gate};
    difference_vector ratios[METRIC_COUNT] = {0};
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        result.metrics[metric] = judge_metric(pairs, metric, &ratios[metric]);
    result.judged = result.metrics[METRIC_UNQUEUED_TIME].is_measured ? METRIC_UNQUEUED_TIME : METRIC_WALL_TIME;
    struct interval time = result.metrics[result.judged].change;
    if (time.low > gate)
        result.verdict = VERDICT_SLOWER;
    else if (time.high <= gate && !sequential_leans_above(&ratios[result.judged], log1p(gate)))
        result.verdict = VERDICT_NOT_SLOWER;
    else if (time.high <= gate) // Most runs are within the gate, so the doubt is about the mean.
        result.metrics[result.judged].change.high =
            MAX(time.high, expm1(sequential_bound_of_mean(&ratios[result.judged])));
    // A slowdown moves the whole interval, and shows once the lower bound has passed the gate.
    result.resolution = isinf(time.low) ? INFINITY : (1 + gate) * (1 + time.estimate) / (1 + time.low) - 1;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        vector_free(&ratios[metric]);
    return result;
}

bool trial_is_complete(const struct trial_result *result, uint64_t frequency)
{
    if (result->verdict != VERDICT_SLOWER)
        return result->verdict == VERDICT_NOT_SLOWER;
    const struct metric_change *cpu = &result->metrics[METRIC_CPU_TIME];
    double growth = cpu->change.estimate;
    // No number of samples would show a slowdown that is mostly waiting.
    if (growth < result->metrics[result->judged].change.estimate / 2)
        return true;
    double samples = cpu->means[BEFORE] / NANOSECONDS_PER_SECOND * (double)frequency * (double)result->pair_count;
    return result->pair_count >= PAIRS_TO_NAME && growth * sqrt(samples) >= ERRORS_TO_NAME;
}

void trial_split(sample_group_vector *groups, const run_pair_vector *pairs, const struct profile *recording,
                 enum side side)
{
    const struct timed_sample *samples = recording->timeline.samples.items;
    size_t sample_count = recording->timeline.samples.count, group_count = MIN(pairs->count, MOST_POOLED_REPEATS);
    for (size_t number = 0; number < group_count; number++) {
        size_t first = pairs->count * number / group_count, end = pairs->count * (number + 1) / group_count;
        struct sample_group group = {.runs = (uint32_t)(end - first)};
        for (size_t pair = first; pair < end; pair++) {
            const struct run_cost *run = &pairs->items[pair].sides[side];
            for (size_t i = count_below(samples, sample_count, sizeof *samples, run->start);
                 i < sample_count && samples[i].time - run->start <= run->of[METRIC_WALL_TIME]; i++) {
                struct timed_sample timed = samples[i];
                const char *thread = profile_text(recording, recording->threads.items[timed.thread].name);
                if (recording->events.items[timed.event].shown && !equal_strings(thread, TRIAL_RUNNER_NAME))
                    vector_push(&group.samples,
                                (struct sample){{timed.stack, timed.thread, timed.event, timed.end, false},
                                                {recording->unit.kind == UNIT_SAMPLES ? 1 : timed.weight, 1}});
            }
        }
        vector_push(groups, group);
    }
}
