// Samples the heap beside a back end, for --heap. A library in the programs, or else a BPF program at uprobes, picks
// the samples and copies their stacks; this module has them unwound and written.
#pragma once

#include "record/backend.h"
#include "record/heap/channel.h"
#include "record/heap/probes.h"
#include "record/heap/processes.h"

// A zeroed one does nothing, and may be given to every function.
struct heap_sampler {
    const struct record_options *options;
    struct written_event event;
    string_vector environment; // NAME=VALUE, for the command
    struct channel channel;
    struct heap_probes *probes; // If these are there, the channel is closed.
    char *static_program;       // the command's path, if it is one
    struct heap_processes processes;
    received_vector messages;
    task_change_vector changes;
    struct string_table told; // names of programs
    uint64_t sample_count;
    bool has_met_strangers;
};

// Prepares to sample if the options ask for it, or fails with the reason why the target's heap cannot be sampled. The
// sampler must not move, and must be closed in either case.
bool heap_sampler_open(struct heap_sampler *sampler, const struct record_options *options, struct error *error);

// Places the probes, if it takes any, once the target has been prepared.
bool heap_sampler_attach(struct heap_sampler *sampler, const struct target *target, struct error *error);

// Begins the file's heap log. The pipeline's last event must be a copy of the sampler's.
void heap_sampler_start(struct heap_sampler *sampler, const struct backend_type *type,
                        struct record_pipeline *pipeline);

// Takes in what the programs have reported, after a round of the back end.
void heap_sampler_poll(struct heap_sampler *sampler, const struct backend_type *type, struct backend *backend,
                       struct record_pipeline *pipeline, bool is_last);

// Lets the programs run on alone. It may be called again.
void heap_sampler_stop(struct heap_sampler *sampler);

void heap_sampler_close(struct heap_sampler *sampler);
