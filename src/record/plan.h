// The events that a recording needs, and what their samples are to hold.
#pragma once

#include "record/kernel_events.h"
#include "record/options.h"
#include "unwind/architecture.h"

// Every record ends with these, whatever its event, so that one can be made up without knowing more.
#define COMMON_SAMPLE_FIELDS                                                                                           \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |                  \
     PERF_SAMPLE_PERIOD)

// How a sample begins, if its event has a period field.
struct common_sample_fields {
    uint64_t id, address;
    uint32_t pid, tid;
    uint64_t time, cpu, period;
};

// The first event also reports mappings, names, forks and switches.
bool plan_events(struct event_list *list, const struct record_options *options, enum event_access access,
                 struct error *error);

// Whether the event's periods are nanoseconds on a CPU.
bool is_cpu_clock(const struct perf_event_attr *attribute);

// Returns the nanoseconds between an event's samples. Where its rate is not known, the default rate stands in.
uint64_t mean_period_of(const struct perf_event_attr *attribute);

// Returns the attribute without the requests for mappings, names, forks and switches.
struct perf_event_attr attribute_for_samples_only(struct perf_event_attr attribute);

// What the file says of an event whose stack copies become callchains.
struct perf_event_attr attribute_after_unwinding(struct perf_event_attr attribute);

// NULL if we cannot unwind this machine's stacks.
const struct architecture *own_architecture(void);
