// Adds a recording's waits together with their wakers or their locks, in place of the plain times off the CPU.
#pragma once

#include "formats/perf/load/wait_events.h"

// The builder must have finished, after perf_collect_wait_events(). Fails if locks are wanted and no thread waited on
// one.
bool perf_add_waits(struct perf_loader *loader, const wait_event_vector *events, struct error *error);
