// The state of reading one perf.data into a profile. load.c owns it and runs the steps:
//
//   events.c        chooses the events and their unit
//   heap.c          derives the peak and the other measures of a heap profile
//   samples.c       gives the samples to the builder, on all cores
//   pt_loader.c     or gives it the stacks of an Intel PT trace
//   waits.c         adds the waits with their wakers or locks, if that is wanted
//   timeline.c      adds what else happened when, if that is wanted
//   probed_calls.c  adds the calls that probes have seen
//   collect.c       saves the files that were used, for `perflame collect`
#pragma once

#include "builder/builder.h"
#include "formats/event_choice.h"
#include "formats/perf/load/heap.h"
#include "formats/perf/recording.h"

struct perf_loader {
    struct profile *profile;
    const struct input *input;
    const struct load_options *options;
    struct recording recording;
    struct search_context search;
    struct module_map module_map;
    struct links links; // empty unless joins are inferred
    struct builder builder;
    struct arena arena;

    struct event_use *events; // by the recording's number; the heap's further measures follow
    struct heap_measures heap;
    struct event_use off_cpu;
    bool has_pt_trace;
};
