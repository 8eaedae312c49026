#include "record/heap/gaps.h"

#include "base/random.h"

#include <math.h>
#include <string.h>

// Orders the ranks at random, but so that every aligned run of 2^k has one from each of 2^k quantiles. Of each two
// neighbours in a sorted run, one goes to either half.
static void draw_ranks(uint16_t ranks[HEAP_GAPS], struct random *random)
{
    uint16_t sorted[HEAP_GAPS];
    for (size_t i = 0; i < HEAP_GAPS; i++)
        ranks[i] = (uint16_t)i;
    for (size_t half = HEAP_GAPS / 2; half; half /= 2) {
        memcpy(sorted, ranks, sizeof sorted);
        for (size_t pair = 0; pair < HEAP_GAPS / 2; pair++) {
            size_t place = pair / half * 2 * half + pair % half, coin = random_fraction(random) < 0.5;
            ranks[place] = sorted[2 * pair + coin];
            ranks[place + half] = sorted[2 * pair + !coin];
        }
    }
}

void heap_gaps_draw(struct heap_gaps *gaps, uint64_t mean, uint64_t seed)
{
    if (mean <= 1)
        return;
    struct random random = random_seeded(seed);
    uint16_t ranks[HEAP_GAPS], places[HEAP_GAPS];
    draw_ranks(ranks, &random);
    double fraction = random_fraction(&random); // of a byte. It is carried on, so that rounding keeps the mean.
    for (size_t i = 0; i < HEAP_GAPS; i++) {
        double whole;
        fraction = modf(fraction - log1p(-(ranks[i] + random_fraction(&random)) / HEAP_GAPS) * (double)mean, &whole);
        gaps->bytes[i] = (uint64_t)whole;
        places[ranks[i]] = (uint16_t)i;
    }
    for (size_t i = 0; i < HEAP_GAPS; i++)
        gaps->entered[i] = places[ranks[i] + (size_t)(random_fraction(&random) * (HEAP_GAPS - ranks[i]))];
}
