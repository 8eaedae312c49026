// Reads a perf.data into a profile. Its entry in the table of formats is `perf_data_format`.
#pragma once

#include "formats/perf/load/loader.h"

// Returns the recording that a profile was loaded from with `keeps_inputs`, or NULL if it had no such input. The
// profile owns it.
struct perf_loader *perf_loader_of(const struct profile *profile);
