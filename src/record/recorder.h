// Recording a target into a perf.data file.
#pragma once

#include "record/options.h"

struct record_result {
    int exit_status; // the command's, or 0
    uint64_t samples, lost_samples, size;
    bool cut_short; // a write failed
};

// Fails only if nothing was recorded.
bool record(const struct record_options *options, struct record_result *result, struct error *error);
