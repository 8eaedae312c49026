// Decodes an Intel PT trace into stacks, call times and a timeline. This is the entry point of pt/.
//
// pt_trace_read() finds the trace in a recording, and pt_plan_segments() cuts it into segments. pt_decode() then
// follows the packets of many segments in parallel (flow.h), which yields the steps between functions (steps.h). One
// thread replays those steps in the order of time (replay.h) on the stacks of the traced threads (thread_stack.h).
#pragma once

#include "pt/code.h"
#include "pt/request.h"
#include "pt/result.h"
#include "pt/segments.h"

// Fills `result`, in which the caller has set `resolver` and `stacks` and zeroed the rest. Fails only if the
// instruction decoder cannot be loaded: damage in the trace becomes gaps. Free the result even after a failure.
bool pt_decode(struct traced_code *code, const segment_vector *segments, const struct pt_request *request,
               struct pt_result *result, struct error *error);
void pt_result_free(struct pt_result *result);
