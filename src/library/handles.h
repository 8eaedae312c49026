// The definitions of the types that perflame.h leaves opaque.
#pragma once

#include "base/arena.h"
#include "formats/driver.h"
#include "perflame.h"

struct perflame_error {
    struct error error;
};

struct perflame_profile {
    struct profile profile;
    index_vector warnings; // strings of the profile
    // How the profile was loaded, for the writers that need it loaded again. The arena holds all the text.
    string_vector inputs;
    struct load_options load;
    struct filter filter;
    struct label_options labels;
    struct arena arena;
};

// Returns what a public function returns: NULL if `done`, or else a copy of the error, worded for the library.
struct perflame_error *library_result(bool done, const struct error *error);
