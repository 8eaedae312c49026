// Weights are integers. Fractional ones are counted in a unit such as "thousandths", and printed with their point.
#pragma once

#include "base/text.h"
#include "profile/profile.h"

enum { MOST_DECIMALS = 9 };

// 3, 6 or 9 for such a unit, else 0.
unsigned weight_decimals(const struct profile *profile);

// Moves weights that are samples, or fractions of them, to at least this many decimals. Other units stay.
void raise_decimals(struct profile *profile, unsigned decimals);

// `decimals` is 0, 3, 6 or 9.
const char *unit_with_decimals(unsigned decimals);

uint64_t power_of_ten(unsigned exponent);

// Without trailing zeros.
struct short_text as_decimal(uint64_t weight, unsigned decimals);
