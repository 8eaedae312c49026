// libbabeltrace2 refuses a whole trace for one stream that is cut short, or one file that is no stream.
#pragma once

#include "base/error.h"
#include "base/scratch_folder.h"

struct salvage {
    struct scratch_folder folder; // a trace without those faults
    struct error cause;           // the first of them
};

// Fails if the trace has none, or the copy cannot be made. Remove the folder either way.
bool salvage_trace(struct salvage *salvage, const char *trace);
