// Drops old profiles. It drops whole partitions, so it rewrites nothing and may run beside pushes and queries.
#pragma once

#include "base/error.h"
#include "fleet/query.h"

struct expiry {
    uint16_t first_kept_day; // in UTC, from 1970: recordings that ended earlier go
    bool is_dry_run;
    uint64_t recordings; // the result
};

// After a failure no profile is left in part, and a second call finishes the job.
bool expire_profiles(const char *url, const struct access_options *access, struct expiry *expiry, struct error *error);
