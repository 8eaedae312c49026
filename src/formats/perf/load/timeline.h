// Adds the parts of the timeline that are not samples: tracepoints' hits, the schedule, and threads' lifetimes.
#pragma once

#include "formats/perf/load/loader.h"

// Call it after the builder has finished, or without samples for `schedule_only`.
void perf_complete_timeline(struct perf_loader *loader);
