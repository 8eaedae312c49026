#include "formats/ctf/events.h"

uint64_t ctf_written_fields(const struct perf_event *event)
{
    uint64_t fields = event->sample_type | (event->sample_type & PERF_SAMPLE_IDENTIFIER ? PERF_SAMPLE_ID : 0) |
                      (event->sample_type & PERF_SAMPLE_WEIGHT_STRUCT ? PERF_SAMPLE_WEIGHT : 0) |
                      (event->sample_type & PERF_SAMPLE_READ ? PERF_SAMPLE_PERIOD : 0);
    if (event->type != PERF_TYPE_TRACEPOINT)
        return fields | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
    return fields | (ctf_has_unwound_stacks(event) ? PERF_SAMPLE_CALLCHAIN : 0);
}

bool ctf_has_unwound_stacks(const struct perf_event *event)
{
    return event->sample_type & PERF_SAMPLE_STACK_USER || event->max_stack == UNWOUND_MAX_STACK;
}
