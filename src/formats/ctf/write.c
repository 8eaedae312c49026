#include "formats/ctf/events.h"

uint64_t written_fields(const struct perf_event *event)
{
    uint64_t fields = event->sample_type | (event->sample_type & PERF_SAMPLE_IDENTIFIER ? PERF_SAMPLE_ID : 0) |
                      (event->sample_type & PERF_SAMPLE_WEIGHT_STRUCT ? PERF_SAMPLE_WEIGHT : 0) |
                      (event->sample_type & PERF_SAMPLE_READ ? PERF_SAMPLE_PERIOD : 0);
    if (event->type != PERF_TYPE_TRACEPOINT)
        return fields | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
    return fields | (has_unwound_stacks(event) ? PERF_SAMPLE_CALLCHAIN : 0);
}

bool has_unwound_stacks(const struct perf_event *event)
{
    return event->sample_type & PERF_SAMPLE_STACK_USER || event->max_stack == UNWOUND_MAX_STACK;
}

bool ctf_write(struct ctf_trace *trace, const struct ctf_source *source, struct error *error)
{
    spooled_events events = {0};
    struct file *spools = allocate(source->jobs, sizeof *spools);
    int failure = encode_events(source, &events, spools);
    if (failure)
        error_set(error, "%s: cannot keep its events in a temporary file: %s. Set TMPDIR to a folder with room",
                  trace->name, strerror(failure));
    report_progress(source->progress, "writing", 0, 0);
    trace->event_count = events.count;
    trace->is_written = !failure && write_streams(trace, &events, spools, error) &&
                        ctf_trace_add(trace, "metadata", write_metadata, (void *)source, error) &&
                        write_symbol_files(trace, source, error);
    for (unsigned i = 0; i < source->jobs; i++)
        file_close(&spools[i]);
    free(spools);
    vector_free(&events);
    return trace->is_written;
}
