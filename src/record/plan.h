// The events that a recording needs, and what their samples are to hold.
#pragma once

#include "record/kernel_events.h"
#include "record/options.h"
#include "unwind/architecture.h"

// Every record ends with these, whatever its event, so that one can be made up without knowing more.
#define COMMON_SAMPLE_FIELDS                                                                                           \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |                  \
     PERF_SAMPLE_PERIOD)

// The first event also reports mappings, names, forks and switches.
bool plan_events(struct event_list *list, const struct record_options *options, enum event_access access,
                 struct error *error);

// What the file says of an event whose stack copies become callchains.
struct perf_event_attr attribute_after_unwinding(struct perf_event_attr attribute);

// NULL if we cannot unwind this machine's stacks.
const struct architecture *own_architecture(void);
