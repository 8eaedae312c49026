// What lies behind the library's opaque types.
#pragma once

#include "analysis/filter.h"
#include "analysis/labels.h"
#include "base/arena.h"
#include "builder/options.h"
#include "perflame.h"

struct perflame_error {
    struct error error;
};

struct perflame_profile {
    struct profile profile;
    index_vector warnings;
    // How it was read, with all text in the arena: CTF is written from the input itself.
    string_vector inputs;
    struct load_options load;
    struct filter filter;
    struct label_options labels;
    struct arena arena;
};

// NULL if `done`.
struct perflame_error *outcome(bool done, const struct error *error);
