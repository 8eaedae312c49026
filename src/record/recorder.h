// Recording a target into a perf.data file.
#pragma once

#include "record/options.h"

// Fails only if nothing was recorded.
bool record(const struct record_options *options, struct record_result *result, struct error *error);
