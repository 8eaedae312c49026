// Parsing the values of options. An error says what would have been right.
#pragma once

#include "base/error.h"
#include "import/options.h"

bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number, struct error *error);

// `choices` is "a|b|c". Gives the position.
bool parse_choice(const char *text, const char *choices, unsigned *choice, struct error *error);

// Appends "1,4-6".
bool parse_ranges(char *text, number_ranges *ranges, struct error *error);

// "1.5" seconds, or with a unit: ns, us, ms, s, m or h.
bool parse_time(const char *text, uint64_t *nanoseconds, struct error *error);
