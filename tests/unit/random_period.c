#include "unit.h"

#include "record/perf_event/random_period.h"

enum { MEAN_PERIOD = 1001001, DRAWS = 20000 };

// Averages over the range of periods the weight of the samples that fall between two ages.
static double expected_weight(unsigned level, uint64_t from, uint64_t to)
{
    double sum = 0;
    for (unsigned draw = 0; draw < DRAWS; draw++) {
        uint64_t period = random_period_at(MEAN_PERIOD, level, (draw + 0.5) / DRAWS);
        for (uint64_t number = from / period + 1; number * period <= to; number++)
            sum += random_period_weight(MEAN_PERIOD, period, number);
    }
    return sum / DRAWS;
}

TEST(every_stretch_of_a_task_s_comm_gets_its_length_as_weight)
{
    for (unsigned level = 0; level < 5; level += 2)
        for (uint64_t from = (uint64_t)SHORTEST_PERIOD << level; from < 20 * MEAN_PERIOD; from += from / 3) {
            uint64_t length = from / 3;
            assert_float_equal(expected_weight(level, from, from + length) / (double)length, 1, 0.01);
        }
}

SUITE(run_random_period_tests)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_stretch_of_a_task_s_comm_gets_its_length_as_weight)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
