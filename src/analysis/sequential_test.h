// A sequential test of paired measurements, by betting. docs/compare.md has the method and its sources.
//
// Its one assumption is that a pair's difference lies symmetrically around the true shift. A coin that orders each pair
// makes that so, whatever the noise and the drift.
#pragma once

#include "base/vector.h"

// The chance that the true shift ever lies outside the interval, however often it is looked at.
#define SEQUENTIAL_TEST_LEVEL 0.01

// With fewer pairs than this, no interval has bounds.
enum { FEWEST_PAIRS = 11 };

// Each is the logarithm of a pair's ratio.
typedef VECTOR(double) difference_vector;

struct interval {
    double estimate, low, high; // A bound that the pairs cannot give yet is infinite.
};

// Estimates the shift from at least one difference.
struct interval sequential_interval(const difference_vector *differences);

// Returns whether the pairs, taken together, hint at a shift above this one. A few much slower runs do so long before
// they are sure.
bool sequential_leans_above(const difference_vector *differences, double shift);

// Returns the upper bound of the mean difference, which may be infinite. Unlike the interval, it heeds outliers.
double sequential_bound_of_mean(const difference_vector *differences);
