// Turns the recorder's options into the events that a recording needs, and decides what their samples hold.
#pragma once

#include "record/kernel_events.h"
#include "record/options.h"
#include "unwind/architecture.h"

// Every event has these fields, so that a record can be synthesized without knowing more of its event.
#define COMMON_SAMPLE_FIELDS                                                                                           \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |                  \
     PERF_SAMPLE_PERIOD)

// A sample begins with these fields. An event with a fixed period may lack the last.
struct common_sample_fields {
    uint64_t id, address;
    uint32_t pid, tid;
    uint64_t time, cpu, period;
};

// Adds the events to `list`, as far as `access` allows them. The first event also reports mappings, names, forks and
// switches. Fails if an event's name is unknown.
bool event_plan_add(struct event_list *list, const struct record_options *options, enum event_access access,
                    struct error *error);

// Whether the event's periods are nanoseconds on a CPU.
bool is_cpu_clock(const struct perf_event_attr *attribute);

// Whether the event samples running time: it is a clock, or cycles.
bool attribute_samples_time(const struct perf_event_attr *attribute);

// Returns the nanoseconds between an event's samples. Where its rate is not known, the default rate stands in.
uint64_t mean_period_of(const struct perf_event_attr *attribute);

// Returns the attribute without the requests for mappings, names, forks and switches.
struct perf_event_attr attribute_for_samples_only(struct perf_event_attr attribute);

// Returns the attribute that the file states for an event whose stack copies become callchains.
struct perf_event_attr attribute_after_unwinding(struct perf_event_attr attribute);

// Returns this machine's architecture, or NULL if we cannot unwind its stacks.
const struct architecture *own_architecture(void);
