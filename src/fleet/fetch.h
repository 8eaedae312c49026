// Reading stored profiles as one. The server sums them, and sends each distinct stack once.
#pragma once

#include "base/error.h"
#include "builder/options.h"
#include "fleet/query.h"
#include "profile/profile.h"

// What the output tells apart. The rest is summed over, which on a fleet makes the answer many times smaller.
struct fetch_detail {
    bool names;     // of threads
    bool processes; // and their names
    bool threads;
    bool threads_of_few; // of a few recordings, that is
    bool lines;          // it would miss them
};

// The profile must be empty. It gets no timeline. Warnings and notices go into its notes, also on failure.
bool fetch_profile(struct profile *profile, const struct fleet_query *query, const struct load_options *options,
                   struct fetch_detail detail, struct error *error);
