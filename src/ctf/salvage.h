// libbabeltrace2 refuses a whole trace for one stream that is cut short, or one file that is no stream.
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct salvage {
    char *folder; // a temporary trace without those faults
    VECTOR(char *) files;
    struct error cause; // the first of them
};

// Fails if the trace has none, or the copy cannot be made. Free the salvage either way.
bool salvage_trace(struct salvage *salvage, const char *trace);
void salvage_free(struct salvage *salvage);
