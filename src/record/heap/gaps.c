#include "record/heap/gaps.h"

#include "base/clock.h"
#include "base/random.h"

#include <math.h>

enum { STRATA = 128 };
_Static_assert(HEAP_GAPS % STRATA == 0, "the gaps are whole runs");

// Each gap is exponential. But each run of them has one from every quantile, in random order, so that their sum varies
// little: what a program allocates in one phase is then known far better than independent gaps would tell.
void heap_gaps_draw(uint64_t gaps[HEAP_GAPS], uint64_t mean)
{
    struct random random = random_seeded(clock_now(CLOCK_REALTIME));
    for (uint64_t *run = gaps; mean > 1 && run < gaps + HEAP_GAPS; run += STRATA) {
        for (size_t i = 0; i < STRATA; i++) {
            size_t place = (size_t)(random_fraction(&random) * (double)(i + 1));
            run[i] = run[place];
            run[place] = (uint64_t)(-log1p(-((double)i + random_fraction(&random)) / STRATA) * (double)mean);
        }
    }
}
