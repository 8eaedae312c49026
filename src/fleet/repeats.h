// Divides the recordings that a query matches into the repeats of a comparison.
#pragma once

#include "base/table.h"
#include "fleet/query.h"
#include "fleet/server.h"

// A zeroed plan is empty.
struct repeat_plan {
    TABLE(struct planned_recording {
        uint64_t recording;
        uint32_t repeat;
    }) recordings;
    index_vector sizes; // by repeat: how many recordings it pools
};

// Hosts differ more than one host's periods do, so each host is a repeat if there are enough to measure their spread.
// Otherwise each period is. Beyond MOST_POOLED_REPEATS, neighbours are pooled. `condition` picks the rows of
// chosen_profiles() by their event. Free the plan even after a failure.
bool repeat_plan_make(struct repeat_plan *plan, struct server *server, const struct fleet_query *query,
                      const char *condition, struct error *error);

// Returns NONE for a recording that was pushed since the plan was made.
uint32_t repeat_plan_find(const struct repeat_plan *plan, uint64_t recording);

void repeat_plan_free(struct repeat_plan *plan);
