// The recorder samples a target into perf.data files. It chooses a back end, and passes that one's records through a
// pipeline to the file.
#pragma once

#include "record/options.h"

// Records until the target ends, and fills in `result` either way. Fails only if nothing was recorded; later trouble
// shows in `result` and in warnings. Signals that would end the process stay blocked afterwards.
bool record(const struct record_options *options, struct record_result *result, struct error *error);
