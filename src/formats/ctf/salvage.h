// Makes a readable copy of a damaged trace. libbabeltrace2 refuses a whole trace if one stream is cut short, or if one
// file is not a stream.
#pragma once

#include "base/error.h"
#include "base/scratch_folder.h"

struct ctf_salvage {
    struct scratch_folder folder; // the repaired trace; intact streams are links to the originals
    struct error cause;           // the first fault that was repaired
};

// Returns false if the trace has no such fault or the copy cannot be made. The caller removes the folder either way.
bool ctf_salvage_trace(struct ctf_salvage *salvage, const char *trace);
