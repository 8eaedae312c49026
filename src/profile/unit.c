#include "profile/unit.h"

#include <inttypes.h>
#include <stdio.h>

const char *unit_with_decimals(unsigned decimals)
{
    static const char *const units[] = {"samples", "thousandths", "millionths", "billionths"};
    return units[decimals / 3];
}

struct unit unit_parse(struct string_table *strings, const char *name)
{
    static const char *const names[] = {[UNIT_SAMPLES] = "samples",
                                        [UNIT_NANOSECONDS] = "nanoseconds",
                                        [UNIT_BYTES] = "bytes",
                                        [UNIT_ALLOCATIONS] = "allocations",
                                        [UNIT_INSTRUCTIONS] = "instructions"};
    struct unit unit = {.name = intern_string(strings, name)};
    for (enum unit_kind kind = 0; kind < COUNT_OF(names); kind++)
        if (names[kind] && equal_strings(name, names[kind]))
            unit.kind = kind;
    for (unsigned decimals = 3; decimals <= MOST_DECIMALS; decimals += 3)
        if (equal_strings(name, unit_with_decimals(decimals)))
            unit = (struct unit){unit.name, UNIT_FRACTIONS, decimals};
    return unit;
}

uint64_t power_of_ten(unsigned exponent)
{
    uint64_t power = 1;
    while (exponent--)
        power *= 10;
    return power;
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
