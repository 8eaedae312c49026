// Reads the stored profiles that a query matches as one profile. The server sums them, and sends each distinct stack
// once.
#pragma once

#include "base/error.h"
#include "builder/options.h"
#include "fleet/query.h"
#include "profile/profile.h"

// Says what the output tells apart. The server sums over the rest, which makes a fleet's answer many times smaller.
struct fetch_detail {
    bool names;     // of threads
    bool processes; // and their names
    bool threads;
    bool threads_of_few; // threads are told apart if there are only a few recordings
    bool lines;          // warn about profiles that were stored without lines
    // Unless this is NULL, repeats are told apart as fleet/repeats.h says. A thread's pid is then the number of its
    // repeat, and this list gets how many recordings each repeat pools.
    index_vector *repeat_sizes;
};

// The profile must be empty. It gets no timeline. Warnings and notices go into its notes, also on failure.
bool fetch_profile(struct profile *profile, const struct fleet_query *query, const struct load_options *options,
                   struct fetch_detail detail, struct error *error);
