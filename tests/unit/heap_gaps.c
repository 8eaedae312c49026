#include "unit.h"

#include "record/heap/gaps.h"

#include <math.h>

enum { MEAN = 512 << 10 };

static struct heap_gaps gaps;
static uint64_t entries;

static uint64_t count_entry(void)
{
    return entries++;
}

static unsigned count_samples(uint64_t size, unsigned blocks)
{
    struct gap_stream stream = {0};
    unsigned samples = 0;
    for (unsigned i = 0; i < blocks; i++)
        samples += gap_stream_advance(&stream, size) && gap_stream_renew(&stream, &gaps, count_entry);
    return samples;
}

// Short streams would show a bias at the entry, and large blocks one in what follows a sample.
TEST(a_block_has_the_chance_that_its_weight_assumes)
{
    static const uint64_t means[] = {MEAN, 64};
    for (size_t i = 0; i < sizeof means / sizeof *means; i++) {
        heap_gaps_draw(&gaps, means[i], i);
        for (uint64_t size = means[i] / 16; size <= 64 * means[i]; size *= 4)
            for (unsigned blocks = 1; blocks <= 64; blocks *= 4) {
                double samples = 0, chance = 1 - exp(-((double)size + 1) / (double)means[i]);
                for (unsigned stream = 0; stream < HEAP_GAPS; stream++)
                    samples += count_samples(size, blocks);
                // The count of a stream has a variance of at most its mean, and of a few. Its entry is rounded to a
                // byte.
                double tolerance = 4 * sqrt(fmin(blocks * chance, 4) / HEAP_GAPS) + 1.0 / (double)means[i];
                assert_float_equal(samples / HEAP_GAPS, blocks * chance, tolerance);
            }
    }
}

// Independent gaps would be off by 32 samples in 1024.
TEST(a_stream_s_count_of_samples_varies_little)
{
    enum { STREAMS = 200, PARTS = 16, SAMPLES = 1024 };
    heap_gaps_draw(&gaps, MEAN, 7);
    double squares = 0, expected = SAMPLES * PARTS * (1 - exp(-1.0 / PARTS));
    for (unsigned stream = 0; stream < STREAMS; stream++)
        squares += pow(count_samples(MEAN / PARTS - 1, SAMPLES * PARTS) - expected, 2);
    assert_true(sqrt(squares / STREAMS) < 8);
}

SUITE(run_heap_gap_tests)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_block_has_the_chance_that_its_weight_assumes),
                                       cmocka_unit_test(a_stream_s_count_of_samples_varies_little)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
