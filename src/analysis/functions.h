// What is known of each function. What has one name is one function, as it is one row in a report; that is why other
// tools arrive at our totals.
#pragma once

#include "profile/profile.h"

struct function {
    uint32_t module; // NONE if it has none, or several
    uint32_t file;   // the one that most of its frames have; 0 if namesakes in several modules disagree
    bool in_several_modules;
};

// By the number of its name; to free().
struct function *list_functions(const struct profile *profile);
