#include "analysis/noise.h"

#include "analysis/distributions.h"

#include <math.h>

// The chance that two profiles of the same thing get any mark.
#define FALSE_ALARMS 0.01

// Counts below this are too far from normal for any of the tests.
enum { FEWEST_SAMPLES = 10 };

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

double cost_per_run(const struct design *design, struct amount_pair pair, enum side side)
{
    return ratio(pair.sides[side].weight, design->runs[side]);
}

// Returns what a weight of 1 on this side adds to a change.
static double scale_of(const struct noise_model *noise, enum side side)
{
    const uint32_t *runs = noise->design->runs;
    return noise->absolute ? ratio(runs[BEFORE], runs[side]) * ratio(1, noise->all.sides[BEFORE].weight)
                           : ratio(1, noise->all.sides[side].weight);
}

static double share_of(const struct noise_model *noise, struct amount_pair pair, enum side side)
{
    return ratio(pair.sides[side].weight, noise->all.sides[side].weight);
}

double noise_model_change(const struct noise_model *noise, struct amount_pair pair)
{
    if (!noise->absolute)
        return share_of(noise, pair, AFTER) - share_of(noise, pair, BEFORE);
    double whole = cost_per_run(noise->design, noise->all, BEFORE);
    return whole > 0 ? (cost_per_run(noise->design, pair, AFTER) - cost_per_run(noise->design, pair, BEFORE)) / whole
                     : 0;
}

static double mean_share(const struct noise_model *noise, struct amount_pair pair)
{
    return (share_of(noise, pair, BEFORE) + share_of(noise, pair, AFTER)) / SIDE_COUNT;
}

// The pair's weight in the Bonferroni correction. Large functions matter more, and small ones fluctuate more.
static double test_weight_of(const struct noise_model *noise, struct amount_pair pair)
{
    double share = mean_share(noise, pair);
    return noise->absolute ? share : share * (1 - share);
}

static bool is_testable(struct amount_pair pair)
{
    return pair.sides[BEFORE].count + pair.sides[AFTER].count >= FEWEST_SAMPLES;
}

static double level_of(const struct noise_model *noise, struct amount_pair pair)
{
    double weight = test_weight_of(noise, pair);
    return weight > 0 ? FALSE_ALARMS * weight / MAX(noise->test_weights, weight) : 0;
}

struct noise_model noise_model_begin(struct amount_pair all, const struct design *design, bool absolute)
{
    return (struct noise_model){.all = all, .design = design, .absolute = absolute};
}

void noise_model_add_test(struct noise_model *noise, struct amount_pair pair)
{
    noise->test_weights += is_testable(pair) ? test_weight_of(noise, pair) : 0;
}

// The noise of sampling, for one recording a side.

// Weight that comes in few heavy samples is less certain than its size suggests. Returns the factor on its variance.
static double heaviness_of(const struct noise_model *noise, struct amount_pair pair)
{
    double share = mean_share(noise, pair), count_share = 0;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        count_share += ratio(pair.sides[side].count, noise->all.sides[side].count) / SIDE_COUNT;
    double own = count_share > 0 ? share / count_share : 1;
    double rest = count_share < 1 ? (1 - share) / (1 - count_share) : 1;
    return fmax(noise->absolute ? own : (1 - share) * own + share * rest, 1);
}

// The G statistic of two counts that should be in the proportion of `sizes`.
static double deviance(const double counts[SIDE_COUNT], const double sizes[SIDE_COUNT])
{
    double rate = (counts[BEFORE] + counts[AFTER]) / (sizes[BEFORE] + sizes[AFTER]), sum = 0;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        sum += counts[side] > 0 ? 2 * counts[side] * log(counts[side] / (rate * sizes[side])) : 0;
    return sum;
}

static double chance_by_sampling(const struct noise_model *noise, struct amount_pair pair)
{
    double inside[SIDE_COUNT], outside[SIDE_COUNT], sizes[SIDE_COUNT];
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        struct amount all = noise->all.sides[side];
        inside[side] = share_of(noise, pair, side) * (double)all.count;
        outside[side] = (double)all.count - inside[side];
        // A side without samples, such as a heap without leaks, would have had them at the other's rate.
        struct amount rate = all.count ? all : noise->all.sides[other_side(side)];
        sizes[side] = noise->absolute ? ratio(rate.count, rate.weight) * noise->design->runs[side] : (double)all.count;
        if (sizes[side] <= 0)
            return 1;
    }
    double statistic = deviance(inside, sizes) + (noise->absolute ? 0 : deviance(outside, sizes));
    return erfc(sqrt(fmax(statistic, 0) / heaviness_of(noise, pair) / 2));
}

static double error_by_sampling(const struct noise_model *noise, struct amount_pair pair)
{
    double variance = 0;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        struct amount all = noise->all.sides[side];
        double share = share_of(noise, pair, side), whole = (double)all.weight * scale_of(noise, side);
        variance += whole * whole * share * (noise->absolute ? 1 : 1 - share) * ratio(1, all.count);
    }
    return sqrt(variance * heaviness_of(noise, pair));
}

// The noise between repeats, which includes that of sampling.

// Repeats differ in size, so this is the residual of a ratio estimator.
void noise_model_add_repeat(const struct noise_model *noise, struct amount_pair *pair, size_t number, uint64_t weight)
{
    const struct repeat *repeat = &noise->design->repeats.items[number];
    enum side side = side_of_repeat(number);
    double part = noise->absolute ? ratio(repeat->runs, noise->design->runs[side])
                                  : ratio(repeat->all.weight, noise->all.sides[side].weight);
    double residual = ((double)weight - part * (double)pair->sides[side].weight) * scale_of(noise, side);
    pair->residuals.squares[side] += residual * residual;
    pair->residuals.products += side == AFTER ? residual * pair->residuals.last : 0;
    pair->residuals.last = residual;
}

struct standard_error {
    double value;
    size_t freedom;
};

// Repeats can agree exactly by luck, but none is known to better than a sample.
static double least_variance(const struct noise_model *noise, enum side side)
{
    double sample = ratio(noise->all.sides[side].weight, noise->all.sides[side].count) * scale_of(noise, side);
    return sample * sample * noise->design->repeat_counts[side];
}

static struct standard_error error_between_repeats(const struct noise_model *noise, struct amount_pair pair)
{
    const uint32_t *counts = noise->design->repeat_counts;
    const double *squares = pair.residuals.squares;
    if (noise->design->is_paired) {
        double variance = (squares[BEFORE] + squares[AFTER] - 2 * pair.residuals.products) *
                          ratio(counts[BEFORE], counts[BEFORE] - 1);
        return (struct standard_error){sqrt(fmax(variance, least_variance(noise, BEFORE))), counts[BEFORE] - 1};
    }
    double variances[SIDE_COUNT], sum = 0, spread = 0;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        sum += variances[side] =
            fmax(squares[side] * ratio(counts[side], counts[side] - 1), least_variance(noise, side));
    // A lone recording is taken to vary as those of the other side do.
    if (counts[BEFORE] == 1 || counts[AFTER] == 1) {
        enum side many = counts[BEFORE] == 1 ? AFTER : BEFORE;
        return (struct standard_error){sqrt(sum + variances[many] * counts[many]), counts[many] - 1};
    }
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        spread += variances[side] * variances[side] / (counts[side] - 1);
    // The degrees of freedom are Welch's.
    return (struct standard_error){sqrt(sum), (size_t)lround(fmax(sum * sum / spread, 1))};
}

double noise_model_margin(const struct noise_model *noise, struct amount_pair pair)
{
    double level = level_of(noise, pair);
    if (level <= 0) // The pair is nothing, or a share of 100% on both sides.
        return 0;
    if (!design_has_repeats(noise->design))
        return noise->design->is_paired ? INFINITY : normal_quantile(level) * error_by_sampling(noise, pair);
    struct standard_error error = error_between_repeats(noise, pair);
    return error.value * (noise->design->is_paired ? anytime_student_quantile(level, error.freedom + 1)
                                                   : student_quantile(level, error.freedom));
}

bool noise_model_is_significant(const struct noise_model *noise, struct amount_pair pair)
{
    double level = level_of(noise, pair), change = noise_model_change(noise, pair);
    if (!is_testable(pair) || level <= 0)
        return false;
    if (noise->design->is_paired)
        return fabs(change) > noise_model_margin(noise, pair);
    if (!design_has_repeats(noise->design))
        return chance_by_sampling(noise, pair) < level;
    struct standard_error error = error_between_repeats(noise, pair);
    return student_tail(change / error.value, error.freedom) < level;
}
