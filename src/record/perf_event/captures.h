// Gets an interpreter's frames, and stack memory that the kernel does not copy, at the moment of each sample. Where it
// is allowed, a BPF program on the sampling events writes them into the ring just before the sample. Otherwise each
// sample wakes the recorder at once, so that the pipeline can stop the thread: see interpreter_stops.h.
#pragma once

#include "record/perf_event/bpf_capture.h"
#include "record/perf_event/delta_samples.h"
#include "record/pipeline.h"

// The last capture of one CPU, which waits for its sample.
struct held_capture {
    uint64_t cpu, address;
    uint32_t tid; // 0 once the capture has been taken
    byte_buffer record;
    uint64_t stack_address; // If it is not 0, `record` is stack memory from there on.
};

// A zeroed set captures nothing.
struct captures {
    bool is_wanted;
    struct bpf_capture bpf;
    TABLE(struct held_capture) held;
    struct delta_samples deltas;
    const struct module_map *searched_map; // for Go's code, up to this many binaries
    size_t searched_binaries;
    bool wakes_at_samples;
    uint64_t start_time;
};

// Prepares the BPF program if runtimes are to be read. Returns whether there is one for bpf_capture_load().
bool captures_prepare(struct captures *captures, const struct record_options *options);

// Call this once the program has been loaded, or could not be. The rings must outlive the captures.
void captures_open(struct captures *captures, const struct rings *rings);

// Whether the event's samples can be deltas. The kernel must then be told to leave out their user callchains.
bool captures_allow_deltas(const struct captures *captures, const struct perf_event_attr *attribute);

// Prepares an event whose samples have stack copies. Threads that have already inherited the event are left out.
void captures_attach(const struct captures *captures, const struct perf_event_attr *attribute, int descriptor);

// Follows the interpreters of the pipeline's last round. Returns whether `wakes_at_samples` has changed; the caller
// then calls captures_attach() for each event again.
bool captures_update(struct captures *captures, struct record_pipeline *pipeline);

// Returns whether the BPF program writes its own samples with this id. delta_samples_expand() reads those.
bool captures_are_deltas(const struct captures *captures, uint64_t id);

// Returns whether a sample record is other output of the BPF program, and takes it in if so.
bool captures_take_output(struct captures *captures, struct record_pipeline *pipeline, const struct record *record);

// Gives the pipeline a sample of this event, with the capture that preceded it.
void captures_add_sample(struct captures *captures, struct record_pipeline *pipeline,
                         const struct perf_event_attr *attribute, const struct record *record);

void captures_close(struct captures *captures);
