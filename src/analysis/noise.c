#include "analysis/noise.h"

#include <math.h>

// The chance that two profiles of the same thing get any mark.
#define FALSE_ALARMS 0.01
// How much a function's true cost differs between runs, as a standard deviation, however long they are.
#define RUN_TO_RUN 0.015
// Small functions differ by more. A run is as if it had drawn only this many samples of what the code costs.
#define WORTH_OF_A_RUN 15000
// The same for the kernel's, as a part of the whole: interrupts and page faults depend on what else the machine does.
#define KERNEL_RUN_TO_RUN 0.003
// Where most things differ by more than this, they have changed.
#define GREATEST_DISPERSION 3
#define CHI_SQUARE_MEDIAN 0.455

enum { FEWEST_SAMPLES = 10, FEWEST_SAMPLES_TO_FIT = 30, FEWEST_PAIRS_TO_FIT = 20 };

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

double noise_model_change(const struct noise_model *noise, struct amount_pair pair)
{
    const struct amount *all = noise->all.sides;
    return ratio(pair.sides[AFTER].weight, all[noise->absolute ? BEFORE : AFTER].weight) -
           ratio(pair.sides[BEFORE].weight, all[BEFORE].weight);
}

// The G statistic of two counts that should be in the proportion of `sizes`.
static double deviance(const double counts[SIDE_COUNT], const double sizes[SIDE_COUNT])
{
    double rate = (counts[BEFORE] + counts[AFTER]) / (sizes[BEFORE] + sizes[AFTER]), sum = 0;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        sum += counts[side] > 0 ? 2 * counts[side] * log(counts[side] / (rate * sizes[side])) : 0;
    return sum;
}

// Chi-square with one degree of freedom where nothing has changed.
static double statistic_of(const struct noise_model *noise, struct amount_pair pair)
{
    double inside[SIDE_COUNT], outside[SIDE_COUNT], sizes[SIDE_COUNT], share = 0, count_share = 0;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        struct amount all = noise->all.sides[side];
        double own_share = ratio(pair.sides[side].weight, all.weight);
        inside[side] = own_share * (double)all.count;
        outside[side] = (double)all.count - inside[side];
        sizes[side] = noise->absolute ? ratio(all.count, all.weight) : (double)all.count;
        share += own_share / SIDE_COUNT;
        count_share += ratio(pair.sides[side].count, all.count) / SIDE_COUNT;
    }
    if (share <= 0 || count_share <= 0 || sizes[BEFORE] <= 0 || sizes[AFTER] <= 0 || (share >= 1 && !noise->absolute))
        return 0;
    // Weight that comes in few heavy samples is less certain than its size suggests.
    double heaviness = share / count_share, rest_heaviness = count_share < 1 ? (1 - share) / (1 - count_share) : 1;
    double variance = noise->absolute ? heaviness : (1 - share) * heaviness + share * rest_heaviness;
    double samples = 2 / (1 / (double)noise->all.sides[BEFORE].count + 1 / (double)noise->all.sides[AFTER].count);
    double spread = share * (noise->absolute ? 1 : 1 - share);
    double drift = hypot(RUN_TO_RUN * spread, pair.is_kernel ? KERNEL_RUN_TO_RUN : 0);
    variance = MAX(variance, 1) + samples / WORTH_OF_A_RUN + drift * drift / (spread / samples);
    return (deviance(inside, sizes) + (noise->absolute ? 0 : deviance(outside, sizes))) / variance;
}

static uint64_t samples_of(struct amount_pair pair)
{
    return pair.sides[BEFORE].count + pair.sides[AFTER].count;
}

// The pair's weight in the Bonferroni correction. Large functions matter more, and small ones fluctuate more.
static double test_weight_of(const struct noise_model *noise, struct amount_pair pair, bool absolute)
{
    double share = 0;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        share += ratio(pair.sides[side].weight, noise->all.sides[side].weight) / SIDE_COUNT;
    return samples_of(pair) < FEWEST_SAMPLES ? 0 : absolute ? share : share * (1 - share);
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

struct noise_model noise_model_fit(struct amount_pair all, bool absolute, const struct amount_pair *pairs, size_t count)
{
    // By shares in either case, for a slowdown of everything is no noise.
    struct noise_model noise = {.all = all, .dispersion = 1};
    AUTO_FREE VECTOR(double) statistics = {0};
    for (size_t i = 0; i < count; i++) {
        noise.test_weights += test_weight_of(&noise, pairs[i], absolute);
        if (samples_of(pairs[i]) >= FEWEST_SAMPLES_TO_FIT)
            vector_push(&statistics, statistic_of(&noise, pairs[i]));
    }
    vector_sort(&statistics, compare_doubles);
    if (statistics.count >= FEWEST_PAIRS_TO_FIT)
        noise.dispersion = MIN(MAX(1, statistics.items[statistics.count / 2] / CHI_SQUARE_MEDIAN), GREATEST_DISPERSION);
    noise.absolute = absolute;
    return noise;
}

bool noise_model_is_significant(const struct noise_model *noise, struct amount_pair pair)
{
    double chance = erfc(sqrt(MAX(statistic_of(noise, pair), 0) / noise->dispersion / 2));
    return chance * noise->test_weights < FALSE_ALARMS * test_weight_of(noise, pair, noise->absolute);
}
