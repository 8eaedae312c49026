// A tracepoint's fields have the thread ids of the first pid namespace, and all else in a recording has those of the
// recorder's. In a container they differ. Each hit of a tracepoint tells both ids of the thread that was running.
#pragma once

#include "formats/perf/sample.h"
#include "formats/perf/tracepoints.h"

struct thread_id {
    uint32_t global, own;
};

// A zeroed one is empty.
struct thread_ids {
    TABLE(struct thread_id) known;
    bool differ;
};

// `common_pid` is that field of the sample's tracepoint, or NULL.
void thread_ids_scan(struct thread_ids *ids, const struct trace_field *common_pid, const struct perf_sample *sample);

void thread_ids_merge(struct thread_ids *ids, const struct thread_ids *more);

// Returns the recording's id for one from a field, or NONE for a thread outside the container.
uint32_t thread_ids_translate(const struct thread_ids *ids, uint32_t global);

void thread_ids_free(struct thread_ids *ids);
