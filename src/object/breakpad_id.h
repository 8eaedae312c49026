// How the Firefox Profiler identifies a binary: 33 hexadecimal digits.
#pragma once

#include "object/build_id.h"

struct breakpad_id {
    char text[34];
};

// From the start of the build id.
struct breakpad_id breakpad_id_of(const struct build_id *id);

// For a binary that has none, from the start of its .text.
struct breakpad_id breakpad_id_of_code(struct bytes code);

// Has no size unless the whole text is pairs of hexadecimal digits.
struct build_id parse_build_id(const char *digits);
