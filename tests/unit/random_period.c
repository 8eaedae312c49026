#include "unit.h"

#include "record/perf_event/random_period.h"

enum { MEAN_PERIOD = 1001001, DRAWS = 20000 };

// Averages over the range of periods the weight of the samples that fall between two ages. Each sample covers
// `lateness` periods.
static double expected_weight(uint64_t shortest, uint64_t lateness, uint64_t from, uint64_t to)
{
    struct period_range range = {shortest, MEAN_PERIOD};
    double sum = 0;
    for (unsigned draw = 0; draw < DRAWS; draw++) {
        uint64_t period = random_period_at(range, (draw + 0.5) / DRAWS) * lateness;
        for (uint64_t number = from / period + 1; number * period <= to; number++)
            sum += random_period_weight(range, period, number * period);
    }
    return sum / DRAWS;
}

TEST(every_stretch_of_a_task_s_life_gets_its_length_as_weight)
{
    for (uint64_t shortest = SHORTEST_PERIOD; shortest < MEAN_PERIOD / 2; shortest *= 4)
        for (uint64_t from = shortest; from < 20 * MEAN_PERIOD; from += from / 3) {
            uint64_t length = from / 3;
            assert_float_equal(expected_weight(shortest, 1, from, from + length) / (double)length, 1, 0.01);
        }
}

TEST(late_samples_stand_for_all_their_periods)
{
    for (uint64_t lateness = 2; lateness < 40; lateness += 3) {
        uint64_t from = 10 * lateness * MEAN_PERIOD;
        assert_float_equal(expected_weight(16 * SHORTEST_PERIOD, lateness, from, 2 * from) / (double)from, 1, 0.02);
    }
}

SUITE(run_random_period_tests)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_stretch_of_a_task_s_life_gets_its_length_as_weight),
                                       cmocka_unit_test(late_samples_stand_for_all_their_periods)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
