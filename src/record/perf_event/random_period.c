#include "record/perf_event/random_period.h"

#include "base/memory.h"

#include <math.h>

static double shortest_at(unsigned level)
{
    return (double)((uint64_t)SHORTEST_PERIOD << level);
}

uint64_t random_period_at(uint64_t mean_period, unsigned level, double fraction)
{
    double period = shortest_at(level) + fraction * ((double)mean_period - shortest_at(level));
    return (uint64_t)period / PERIOD_LEVELS * PERIOD_LEVELS + level;
}

// Returns the sum of 1/k² from `first` on. Past the first few terms, the Euler-Maclaurin series is exact enough.
static double inverse_squares_from(double first)
{
    return first < 4 ? 1 / (first * first) + inverse_squares_from(first + 1)
                     : (1 + (0.5 + 1 / (6 * first)) / first) / first;
}

// The age is reached as the kth sample of the period age/k, for each k that puts that period in the range. Were each
// sample weighed by its period, the age would get `coverage` times its due.
double random_period_weight(uint64_t mean_period, uint64_t period, uint64_t number)
{
    double shortest = shortest_at(period % PERIOD_LEVELS), longest = (double)mean_period;
    double own = (double)number, age = own * (double)period;
    double first = MIN(ceil(age / longest), own), last = MAX(floor(age / shortest), own);
    double coverage = age / (longest - shortest) * (inverse_squares_from(first) - inverse_squares_from(last + 1));
    return (double)period / coverage;
}
