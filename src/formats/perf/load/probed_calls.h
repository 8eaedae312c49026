// Adds the calls that probes have seen to a profile: their times, and their spans if it has a timeline.
#pragma once

#include "formats/perf/load/loader.h"

// Whether the recording is of --trace, or has perf's entry and return probes.
bool perf_has_probed_calls(const struct perf_loader *loader);

void perf_add_probed_calls(struct perf_loader *loader);
