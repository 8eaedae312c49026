// Finds each function's module and source file, for formats that have a table of functions. Frames with the same name
// are one function, as in a report, so that other tools arrive at the same totals.
#pragma once

#include "profile/profile.h"

struct function {
    uint32_t module; // NONE if it has none, or several
    uint32_t file;   // the one that most of its frames have; 0 if namesakes in several modules disagree
    bool in_several_modules;
};

// Returns an array to free(), indexed by the string number of a function's name.
struct function *list_functions(const struct profile *profile);

// Returns an array to free(), by frame. A count is not 0 if the frame is on the stack of a sample of any event, and a
// weight is that of the shown samples that end in it.
struct amount *find_sampled_frames(const struct profile *profile);
