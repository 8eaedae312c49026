#include "unit.h"

#include "record/perf_event/duty_cycle.h"

static uint64_t rest_after(struct duty_cycle *cycle, uint64_t cost, unsigned times)
{
    while (times--)
        duty_cycle_rest(cycle, 0, cost, 20);
    return cycle->resting_until;
}

TEST(one_slow_step_earns_no_long_rest_but_many_do)
{
    struct duty_cycle cycle = {0};
    assert_int_equal(rest_after(&cycle, 200000, 3), 4000000);
    assert_in_range(rest_after(&cycle, 10000000, 1), 4000000, 12000000);
    assert_int_equal(rest_after(&cycle, 10000000, 6), 200000000);
    assert_int_equal(rest_after(&cycle, 200000, 1), 4000000);
}

SUITE(run_duty_cycle_tests)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(one_slow_step_earns_no_long_rest_but_many_do)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
