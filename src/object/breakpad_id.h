// Computes Breakpad ids, the 33 hexadecimal digits by which the Firefox Profiler identifies a binary.
#pragma once

#include "object/build_id.h"

struct breakpad_id {
    char text[34];
};

// Derives the id from the first 16 bytes of a build id.
struct breakpad_id breakpad_id_of(const struct build_id *id);

// Derives the id of a binary without a build id from the start of its .text.
struct breakpad_id breakpad_id_of_code(struct bytes code);

// Parses a build id. The result has no size unless the whole text is pairs of hexadecimal digits.
struct build_id parse_build_id(const char *digits);
