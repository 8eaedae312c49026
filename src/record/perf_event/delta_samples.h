// Turns the BPF program's stack deltas back into the samples that the kernel would have written. See stack_delta.h.
#pragma once

#include "base/byte_buffer.h"
#include "base/table.h"
#include "formats/perf/header.h"
#include "record/event_plan.h"
#include "record/perf_event/stack_delta.h"

// What the BPF program has sent from one CPU.
struct delta_cpu {
    uint64_t cpu;
    struct stack_page *slots;
    uint32_t chain_tid; // 0 once the chain has been used
    byte_buffer user_callers;
};

// A zeroed one is ready.
struct delta_samples {
    TABLE(struct delta_cpu) cpus;
    byte_buffer sample;
};

// Takes in the record of a page, which replaces the page in its slot.
void delta_samples_keep_page(struct delta_samples *deltas, uint64_t cpu, struct bytes output);

// Rebuilds a sample, and returns the id of its event. `sample` lasts until the next call. Its body may be longer than a
// record's header can say.
uint64_t delta_samples_expand(struct delta_samples *deltas, const struct record *record, struct record *sample);

// Takes in the user callchain of the sample that follows.
void delta_samples_keep_chain(struct delta_samples *deltas, const struct common_sample_fields *fields,
                              struct bytes output);

// Gives its user callchain to a sample that the kernel has written for an event that can have deltas.
void delta_samples_add_chain(struct delta_samples *deltas, const struct record *record, bool has_period,
                             struct record *sample);

void delta_samples_free(struct delta_samples *deltas);
