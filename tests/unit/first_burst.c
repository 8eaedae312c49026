#include "unit.h"

#include "record/perf_event/first_burst.h"

enum { PERIOD = 1000000, OWN_CLOCK = PERIOD / 5, HANDED_ON = 0 };

// Runs tasks one after another on a CPU, each with a pause before it. Returns how many samples are passed over.
static unsigned run_tasks(struct first_burst *burst, unsigned tasks, unsigned samples, uint64_t pause)
{
    static struct common_sample_fields sample = {.period = PERIOD};
    unsigned passed_over = 0;
    while (tasks--) {
        struct burst_task task = {0};
        sample.time += pause;
        for (unsigned i = 0; i < samples; i++) {
            sample.time += PERIOD;
            passed_over += first_burst_passes_over(burst, &task, &sample);
        }
    }
    return passed_over;
}

TEST(only_brief_tasks_with_clocks_of_their_own_are_passed_over)
{
    struct first_burst burst = {0};
    assert_int_equal(run_tasks(&burst, 200, 3, OWN_CLOCK), 0);
    assert_int_equal(run_tasks(&burst, 200, 1, HANDED_ON), 0);
    assert_in_range(run_tasks(&burst, 200, 2, OWN_CLOCK), 2 * 180, 2 * (200 - MOST_ALIKE));
    assert_int_equal(run_tasks(&burst, 20, 1, HANDED_ON), 0);
    first_burst_free(&burst);
}

TEST(longer_tasks_soon_end_the_presumption)
{
    struct first_burst burst = {0};
    run_tasks(&burst, 200, 1, OWN_CLOCK);
    assert_in_range(run_tasks(&burst, 60, 12, OWN_CLOCK), 2, 4);
    first_burst_free(&burst);
}

TEST(rare_brief_tasks_are_kept)
{
    struct first_burst burst = {0};
    for (unsigned i = 0; i < 100; i++) {
        assert_int_equal(run_tasks(&burst, 1, 1, OWN_CLOCK), 0);
        for (unsigned j = 0; j < 100; j++)
            first_burst_passes_over(&burst, NULL, &(struct common_sample_fields){.cpu = 1, .period = PERIOD});
    }
    first_burst_free(&burst);
}

SUITE(run_first_burst_tests)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_brief_tasks_with_clocks_of_their_own_are_passed_over),
        cmocka_unit_test(longer_tasks_soon_end_the_presumption),
        cmocka_unit_test(rare_brief_tasks_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
