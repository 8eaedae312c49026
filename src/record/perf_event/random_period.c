#include "record/perf_event/random_period.h"

#include "base/memory.h"

#include <math.h>

uint64_t random_period_at(struct period_range range, double fraction)
{
    return range.shortest + (uint64_t)(fraction * (double)(range.longest - range.shortest));
}

// Returns the sum of 1/k² from `first` on. Past the first few terms, the Euler-Maclaurin series is exact enough.
static double inverse_squares_from(double first)
{
    return first < 4 ? 1 / (first * first) + inverse_squares_from(first + 1)
                     : (1 + (0.5 + 1 / (6 * first)) / first) / first;
}

// The age is reached as the kth sample of the period age/k, for each k that puts that period in the range. Were each
// sample weighed by its period, the age would get `coverage` times its due.
double random_period_weight(struct period_range range, uint64_t period, uint64_t age)
{
    double shortest = (double)range.shortest, longest = (double)range.longest, time = MAX((double)age, shortest);
    double first = ceil(time / longest), last = floor(time / shortest);
    double coverage = time / (longest - shortest) * (inverse_squares_from(first) - inverse_squares_from(last + 1));
    return (double)period / coverage;
}
