// What a weight measures. Weights are integers, so fractions of a sample are counted in a unit such as "thousandths".
#pragma once

#include "base/string_table.h"
#include "base/text.h"

enum unit_kind {
    UNIT_OTHER, // a count of events, such as "cycles"
    UNIT_SAMPLES,
    UNIT_FRACTIONS, // of a sample
    UNIT_NANOSECONDS,
    UNIT_BYTES,
    UNIT_ALLOCATIONS,
    UNIT_INSTRUCTIONS,
};

// A zeroed unit is not yet known.
struct unit {
    uint32_t name; // in the profile's strings
    enum unit_kind kind;
    unsigned decimals; // 3, 6 or 9 for fractions, else 0
};

enum { MOST_DECIMALS = 9 };

// Returns the unit that a file calls `name`, and interns the name. Any name is valid.
struct unit unit_parse(struct string_table *strings, const char *name);

// Returns the name of the unit for samples that are counted with 0, 3, 6 or 9 decimals.
const char *unit_with_decimals(unsigned decimals);

uint64_t power_of_ten(unsigned exponent);

// Formats a weight with its decimal point, and without trailing zeros.
struct short_text as_decimal(uint64_t weight, unsigned decimals);
