// Properties of the tests that `compare` and `diff` use, on simulated machines whose truth is known.
#include "unit.h"

#include "analysis/distributions.h"
#include "analysis/trial.h"

#include <math.h>

#define GATE 0.02

static double uniform(uint64_t *seed)
{
    return ((double)(next_random(seed) >> 11) + 0.5) * 0x1p-53;
}

static double normal(uint64_t *seed)
{
    double radius = sqrt(-2 * log(uniform(seed)));
    return radius * cos(2 * M_PI * uniform(seed));
}

enum noise { NORMAL, DRIFT, HEAVY_TAILS, OUTLIERS, BURSTS, SECOND_IS_WARM, NOISE_COUNT };

struct machine {
    enum noise noise;
    uint64_t seed, runs;
    double level; // of the drift or the burst
};

// Returns the time of the next run of a command that takes 1 when nothing disturbs it.
static double next_time(struct machine *machine)
{
    uint64_t *seed = &machine->seed;
    double logarithm = 0.02 * normal(seed);
    machine->runs++;
    if (machine->noise == DRIFT) // Each run is 3% slower than the last, until the machine cools down.
        machine->level = 0.03 * (double)(machine->runs % 100);
    else if (machine->noise == HEAVY_TAILS) // Cauchy's distribution has no mean.
        logarithm = fmin(fabs(0.03 * tan(M_PI * uniform(seed))), 10);
    else if (machine->noise == OUTLIERS)
        logarithm += uniform(seed) < 0.1 ? 3 * uniform(seed) : 0;
    else if (machine->noise == BURSTS && uniform(seed) < 0.1)
        machine->level = 0.7 - machine->level;
    else if (machine->noise == SECOND_IS_WARM)
        machine->level = machine->runs % 2 ? 0.05 : 0;
    return exp(logarithm + machine->level);
}

static void add_pair(run_pair_vector *pairs, struct machine *machine, double slowdown)
{
    struct run_pair pair = {0};
    enum side side = uniform(&machine->seed) < 0.5 ? BEFORE : AFTER;
    for (int i = 0; i < SIDE_COUNT; i++, side = other_side(side))
        pair.sides[side].of[METRIC_WALL_TIME] =
            (uint64_t)(1e9 * next_time(machine) * (side == AFTER ? 1 + slowdown : 1));
    vector_push(pairs, pair);
}

// Stops at the first verdict. Only a part of the runs, `affected`, has the slowdown.
static struct trial_result run_trial(struct machine *machine, double slowdown, double affected, size_t most_pairs)
{
    AUTO_FREE run_pair_vector pairs = {0};
    struct trial_result result = {0};
    while (result.verdict == VERDICT_UNDECIDED && pairs.count < most_pairs) {
        for (size_t more = pairs.count < FEWEST_PAIRS ? FEWEST_PAIRS : pairs.count / 3; more > 0; more--)
            add_pair(&pairs, machine, uniform(&machine->seed) < affected ? slowdown : 0);
        result = trial_judge(&pairs, GATE);
    }
    return result;
}

// The slowdown is exactly what is allowed, so either verdict is an error. They may have 1% together.
TEST(stopping_early_does_not_inflate_errors)
{
    enum { TRIALS = 50 };
    unsigned errors = 0;
    for (enum noise noise = 0; noise < NOISE_COUNT; noise++) {
        struct machine machine = {.noise = noise, .seed = 0x9e3779b97f4a7c15 + noise};
        for (int i = 0; i < TRIALS; i++)
            errors += run_trial(&machine, GATE, 1, 100).verdict != VERDICT_UNDECIDED;
    }
    assert_in_range(errors, 0, TRIALS * NOISE_COUNT / 100);
}

TEST(every_kind_of_noise_ends_in_the_right_verdict)
{
    enum { TRIALS = 20 };
    for (enum noise noise = 0; noise < NOISE_COUNT; noise++) {
        struct machine machine = {.noise = noise, .seed = 0xd1b54a32d192ed03 + noise};
        unsigned covered = 0;
        for (int i = 0; i < TRIALS; i++) {
            assert_int_equal(run_trial(&machine, 0, 1, 1000).verdict, VERDICT_NOT_SLOWER);
            struct trial_result slowed = run_trial(&machine, 0.05, 1, 1000);
            assert_int_equal(slowed.verdict, VERDICT_SLOWER);
            struct interval change = slowed.metrics[METRIC_WALL_TIME].change;
            assert_true(change.low < change.estimate && change.estimate < change.high);
            covered += change.low < 0.05 && 0.05 < change.high;
        }
        assert_in_range(covered, TRIALS - 1, TRIALS);
    }
}

// The median does not move at all, while the mean grows by 30%.
TEST(a_slowdown_of_only_some_runs_is_caught)
{
    struct machine machine = {.noise = NORMAL, .seed = 0x2545f4914f6cdd1d};
    for (int i = 0; i < 30; i++)
        assert_int_equal(run_trial(&machine, 1, 0.3, 1000).verdict, VERDICT_SLOWER);
}

// Every fifth run takes twice as long, so the mean grows by 20%.
TEST(a_few_slow_runs_forbid_a_pass_and_widen_the_interval)
{
    for (size_t count = FEWEST_PAIRS; count <= 60; count++) {
        AUTO_FREE run_pair_vector pairs = {0};
        for (size_t number = 1; number <= count; number++) {
            struct run_pair pair = {0};
            pair.sides[BEFORE].of[METRIC_WALL_TIME] = 1000;
            pair.sides[AFTER].of[METRIC_WALL_TIME] = number % 5 ? 1000 : 2000;
            vector_push(&pairs, pair);
        }
        struct trial_result result = trial_judge(&pairs, GATE);
        assert_int_not_equal(result.verdict, VERDICT_NOT_SLOWER);
        assert_true(result.metrics[METRIC_WALL_TIME].change.high > GATE);
    }
}

TEST(the_fewest_pairs_are_needed_and_can_suffice)
{
    struct machine machine = {.noise = NORMAL, .seed = 0x94d049bb133111eb};
    AUTO_FREE run_pair_vector pairs = {0};
    while (pairs.count < FEWEST_PAIRS) {
        add_pair(&pairs, &machine, 1);
        struct trial_result result = trial_judge(&pairs, GATE);
        assert_int_equal(result.verdict, pairs.count < FEWEST_PAIRS ? VERDICT_UNDECIDED : VERDICT_SLOWER);
        assert_int_equal(isinf(result.resolution) != 0, pairs.count < FEWEST_PAIRS);
    }
}

TEST(the_resolution_is_the_least_slowdown_that_the_same_runs_show)
{
    const struct machine first = {.noise = OUTLIERS, .seed = 0xbf58476d1ce4e5b9};
    double slowdowns[3] = {0};
    for (size_t i = 0; i < COUNT_OF(slowdowns); i++) {
        struct machine machine = first;
        AUTO_FREE run_pair_vector pairs = {0};
        while (pairs.count < 30)
            add_pair(&pairs, &machine, slowdowns[i]);
        struct trial_result result = trial_judge(&pairs, GATE);
        assert_int_equal(result.verdict == VERDICT_SLOWER, i == 2);
        double least = (1 + result.resolution) / (1 + result.metrics[METRIC_WALL_TIME].change.estimate) - 1;
        if (i == 0)
            slowdowns[1] = least - 0.001, slowdowns[2] = least + 0.001;
    }
}

// The values are from printed tables.
TEST(quantiles_match_the_tables)
{
    static const struct {
        double level;
        size_t freedom;
        double quantile;
    } rows[] = {{0.05, 1, 12.706}, {0.01, 2, 9.925}, {0.01, 5, 4.032}, {0.001, 10, 4.587}, {0.05, 29, 2.045}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_float_equal(student_quantile(rows[i].level, rows[i].freedom), rows[i].quantile, 0.001);
        assert_float_equal(student_tail(-rows[i].quantile, rows[i].freedom) / rows[i].level, 1, 0.002);
    }
    assert_float_equal(normal_quantile(0.01), 2.576, 0.001);
    for (int halvings = 0; halvings < 600; halvings++)
        assert_true(fabs(ldexp(erfc(normal_quantile(ldexp(1, -halvings)) * M_SQRT1_2), halvings) - 1) < 1e-12);
}

// Student's own interval, looked at as often, would miss several times as often as its level.
TEST(the_anytime_interval_keeps_its_level_at_every_look)
{
    enum { TRIALS = 1000, LOOKS = 100 };
    uint64_t seed = 0xff51afd7ed558ccd;
    unsigned misses = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double sum = 0, squares = 0;
        bool missed = false;
        for (size_t count = 1; count <= LOOKS; count++) {
            double value = normal(&seed), n = (double)count;
            sum += value, squares += value * value;
            missed |= count > 1 &&
                      fabs(sum) > anytime_student_quantile(0.1, count) * sqrt(n * (squares - sum * sum / n) / (n - 1));
        }
        misses += missed;
    }
    assert_in_range(misses, TRIALS / 50, TRIALS / 10);
}

SUITE(run_statistics_tests)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stopping_early_does_not_inflate_errors),
        cmocka_unit_test(every_kind_of_noise_ends_in_the_right_verdict),
        cmocka_unit_test(a_slowdown_of_only_some_runs_is_caught),
        cmocka_unit_test(a_few_slow_runs_forbid_a_pass_and_widen_the_interval),
        cmocka_unit_test(the_fewest_pairs_are_needed_and_can_suffice),
        cmocka_unit_test(the_resolution_is_the_least_slowdown_that_the_same_runs_show),
        cmocka_unit_test(quantiles_match_the_tables),
        cmocka_unit_test(the_anytime_interval_keeps_its_level_at_every_look),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
