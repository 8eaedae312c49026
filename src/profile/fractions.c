#include "profile/fractions.h"

#include <inttypes.h>
#include <stdio.h>

const char *unit_with_decimals(unsigned decimals)
{
    static const char *const units[] = {"samples", "thousandths", "millionths", "billionths"};
    return units[decimals / 3];
}

unsigned weight_decimals(const struct profile *profile)
{
    unsigned decimals = MOST_DECIMALS;
    while (decimals && !equal_strings(profile_text(profile, profile->unit), unit_with_decimals(decimals)))
        decimals -= 3;
    return decimals;
}

uint64_t power_of_ten(unsigned exponent)
{
    uint64_t power = 1;
    while (exponent--)
        power *= 10;
    return power;
}

void raise_decimals(struct profile *profile, unsigned decimals)
{
    unsigned present = weight_decimals(profile);
    if (present >= decimals || !equal_strings(profile_text(profile, profile->unit), unit_with_decimals(present)))
        return;
    uint64_t factor = power_of_ten(decimals - present), sum = 0;
    for_each (sample, &profile->samples)
        sum += sample->amount.weight;
    if (sum > INT64_MAX / factor)
        return;
    for_each (sample, &profile->samples)
        sample->amount.weight *= factor;
    profile->unit = profile_string(profile, unit_with_decimals(decimals));
    for_each (event, &profile->events)
        event->unit = event->shown ? profile->unit : event->unit;
}

struct short_text as_decimal(uint64_t weight, unsigned decimals)
{
    struct short_text result;
    for (; decimals && weight % 10 == 0; decimals--)
        weight /= 10;
    uint64_t one = power_of_ten(decimals);
    // A precision of 0 prints no digit of a zero.
    snprintf(result.text, sizeof result.text, "%" PRIu64 "%s%.*" PRIu64, weight / one, decimals ? "." : "",
             (int)MIN(decimals, MOST_DECIMALS), weight % one);
    return result;
}
