// Drops old profiles. It drops whole partitions, so it rewrites nothing and may run beside pushes and queries.
#pragma once

#include "base/error.h"
#include "fleet/query.h"

struct expiry {
    uint16_t first_kept_day; // in UTC, from 1970: recordings that ended earlier go
    bool is_dry_run;         // count the recordings, and drop nothing
    uint64_t recordings;     // the result: how many recordings ended before that day
};

// Connects to the server, counts the old recordings, and drops them on all shards. Stacks and frames go by whole
// months. Fails if the tables are absent or newer than ours, or if a server cannot be reached or refuses. After a
// failure no profile is left in part, and a second call finishes the job.
bool expire_profiles(const char *url, const struct access_options *access, struct expiry *expiry, struct error *error);
