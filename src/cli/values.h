// Parsing the values of options. An error says what would have been right.
#pragma once

#include "base/error.h"
#include "builder/options.h"

bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number, struct error *error);

// `choices` is "a|b|c". Gives the position.
bool parse_choice(const char *text, const char *choices, unsigned *choice, struct error *error);

// Appends "1,4-6".
bool parse_ranges(char *text, number_ranges *ranges, struct error *error);

// "1.5" seconds, or with a unit: ns, us, ms, s, m, h or d.
bool parse_time(const char *text, uint64_t *nanoseconds, struct error *error);

// A number of bytes, or with K, M or G for powers of 1024.
bool parse_size(const char *text, uint64_t *size, struct error *error);

enum rounding { ROUND_DOWN, ROUND_UP };

// Gives seconds since 1970. The text is "now", a time ago ("2h"), "2026-03-01[ 14:30[:05]]" in local time or with Z or
// +01:00 after it, or "[@]1772375405".
bool parse_date(const char *text, enum rounding rounding, uint32_t *seconds, struct error *error);
