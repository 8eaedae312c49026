// Tells the user what --trace cannot see: names that match nothing, and calls that were inlined.
#pragma once

#include "record/trace/probe_plan.h"

// Fails if a selector has matched nothing in the files so far. The message says where the function was inlined, or
// lists near names.
bool unseen_check_names(struct probe_plan *plan, struct error *error);

// Warns of the inlined calls of the functions that are traced.
void unseen_warn_of_inlining(struct probe_plan *plan);
