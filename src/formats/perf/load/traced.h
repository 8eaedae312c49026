// The steps of a session that has an Intel PT trace. Its stacks go into the first harvest, and are then named and
// assembled like any others.
#pragma once

#include "formats/perf/load/session.h"
#include "pt/decode.h"

// A zeroed one is ready.
struct traced {
    struct pt_trace trace;
    segment_vector segments;
    struct sampling sampling;
    bool is_wanted;
    bool is_required; // the recording's samples cannot stand in for it
    struct traced_code code;
    struct trace_result result;
};

// Sets `is_wanted`, and then also the recording's times.
bool choose_trace(struct session *session, struct traced *traced, struct error *error);

// Adds nothing if no instruction can be followed.
bool gather_trace(struct session *session, struct traced *traced, struct error *error);

// After naming: tells the profile about calls, times and gaps. Fails if there is nothing to show.
bool describe_trace(struct session *session, struct traced *traced, struct error *error);

void traced_free(struct traced *traced);
