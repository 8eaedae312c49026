// Derives the measures of a heap profile, such as the peak, from a recording's allocations and releases. Each is an
// event to the rest of the program.
#pragma once

#include "builder/worker.h"
#include "formats/event_choice.h"
#include "formats/perf/heap_log.h"
#include "profile/heap.h"

// A zeroed one is for a recording without a heap profile.
struct heap_measures {
    const struct heap_log *log;
    const struct builder_context *context;
    const struct event_use *uses; // by enum heap_measure, from HEAP_ALLOCATIONS on
    enum heap_measure held;       // the one of which HEAP_HELD_BLOCKS counts the blocks
    uint64_t end;                 // of the chosen range of time, within the recording
    uint64_t peak_time, peak, highest_resident;
};

// Finds the peak of the chosen threads and times. `last_time` is the recording's.
void heap_measures_init(struct heap_measures *measures, const struct heap_log *log,
                        const struct builder_context *context, uint64_t last_time);

// Describes the log's own event as HEAP_ALLOCATED, and appends an event for each further measure.
void heap_measures_describe(const struct heap_measures *measures, struct event_choice *choice);

// Completes the choice once the shown events have their uses, which are numbered as the choice's events. It adds the
// measures that the output needs beside those, and returns whether it did.
bool heap_measures_keep(struct heap_measures *measures, const struct event_choice *choice, struct event_use *uses);

// Appends what one of the log's samples adds to the further measures.
void heap_measures_weigh(const struct heap_measures *measures, const struct perf_sample *sample,
                         sample_weight_vector *weights);
