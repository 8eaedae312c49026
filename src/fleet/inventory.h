// Lists the labels of the stored profiles, with their counts and their times, for `perflame labels`.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "fleet/query.h"

struct label_use {
    const char *key, *value;
    uint64_t recordings;
    uint64_t samples;               // of each recording's first event
    uint32_t first_time, last_time; // in seconds since 1970
};

// A zeroed one is empty.
struct inventory {
    VECTOR(struct label_use) labels; // by key, and then value
    struct arena arena;
};

// Lists the labels of the profiles that the query matches. Each profile counts whole, even if it is partly outside the
// query's times. Free the inventory even after a failure.
bool inventory_fetch(struct inventory *inventory, const struct fleet_query *query, struct error *error);

void inventory_free(struct inventory *inventory);
