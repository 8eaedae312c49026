// The steps of loading a perf.data that has an Intel PT trace. Its stacks go to the builder's first worker, and are
// then named and assembled like any others.
#pragma once

#include "formats/perf/load/loader.h"
#include "pt/decode.h"

// A zeroed one is ready for pt_loader_prepare().
struct pt_loader {
    struct pt_trace trace;
    segment_vector segments;
    struct pt_sampling sampling;
    bool is_wanted;
    bool is_required; // the recording's samples cannot stand in for it
    struct traced_code code;
    struct pt_result result;
};

// Looks for a trace and sets `is_wanted`. If it is, this also widens the recording's times to the trace's. Fails if the
// options do not fit the recording.
bool pt_loader_prepare(struct perf_loader *loader, struct pt_loader *pt, struct error *error);

// Decodes the trace and adds its stacks to the builder. It adds nothing if no instruction can be followed. Fails if the
// decoder does, or if earlier inputs have another unit.
bool pt_loader_decode(struct perf_loader *loader, struct pt_loader *pt, struct error *error);

// Tells the profile about calls, times and gaps, after the builder has finished. Fails if there is nothing to show.
bool pt_loader_describe(struct perf_loader *loader, struct pt_loader *pt, struct error *error);

void pt_loader_free(struct pt_loader *pt);
