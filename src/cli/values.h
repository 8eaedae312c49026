// Parses the values of options. Each error says what a valid value looks like.
#pragma once

#include "base/error.h"
#include "builder/options.h"

// Parses a decimal number within inclusive bounds.
bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number, struct error *error);

// Finds the position of `text` among `choices`, which look like "a|b|c".
bool parse_choice(const char *text, const char *choices, unsigned *choice, struct error *error);

// Appends the ranges of a list such as "1,4-6". It splits `text` in place.
bool parse_ranges(char *text, number_ranges *ranges, struct error *error);

// Parses seconds, such as "1.5", or a number with a unit: ns, us, ms, s, m, h or d.
bool parse_time(const char *text, uint64_t *nanoseconds, struct error *error);

// Parses a positive number of bytes, with K, M or G for powers of 1024.
bool parse_size(const char *text, uint64_t *size, struct error *error);

enum rounding { ROUND_DOWN, ROUND_UP };

// Parses a moment into seconds since 1970. The text is "now", a time ago ("2h"), "2026-03-01[ 14:30[:05]]" in local
// time or with Z or +01:00 after it, or "[@]1772375405".
bool parse_date(const char *text, enum rounding rounding, uint32_t *seconds, struct error *error);
