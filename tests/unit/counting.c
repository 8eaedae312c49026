#include "unit.h"

#include "record/counting.h"

TEST(a_counter_that_took_turns_is_scaled_up)
{
    struct event_count count = {0};
    struct counter_reading sum = {0};
    event_count_add(&count, (struct counter_reading){100, 400, 100}, &sum);
    event_count_add(&count, (struct counter_reading){50, 400, 400}, &sum);
    assert_int_equal(count.state, COUNTED);
    assert_float_equal(count.value, 100 * 4 + 50, 0);
    assert_float_equal(count.running, 500.0 / 800, 1e-6);
}

TEST(a_counter_that_never_had_its_turn_is_not_zero)
{
    struct event_count count = {0};
    event_count_add(&count, (struct counter_reading){0, 400, 0}, &(struct counter_reading){0});
    assert_int_equal(count.state, NOT_COUNTED);
}

SUITE(run_counting_tests)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_counter_that_took_turns_is_scaled_up),
        cmocka_unit_test(a_counter_that_never_had_its_turn_is_not_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
