// Reads a perf.data into a profile. Its entry in the table of formats is `perf_data_format`.
#pragma once

#include "formats/perf/load/session.h"

// Returns the recording that a profile was loaded from with `keeps_inputs`, or NULL if it had no such input. The
// profile owns it.
struct session *perf_session_of(const struct profile *profile);
