// Takes a back end's records and samples to one perf.data file. On the way it follows the address spaces, unwinds stack
// copies into callchains, and has the sampled binaries saved. One thread uses a pipeline at a time.
#pragma once

#include "formats/perf/stack.h"
#include "formats/perf/writer.h"
#include "record/cpu_account.h"
#include "record/deep_stacks.h"
#include "record/file_versions.h"
#include "record/interpreter_stops.h"
#include "record/last_registers.h"
#include "record/options.h"
#include "record/symbol_archive.h"
#include "record/trace/traps.h"
#include "runtime/runtimes.h"

struct record_pipeline {
    bool unwinds; // If not, stack copies are stored as they are.
    const struct record_options *options;
    const struct written_event *events;
    struct perf_writer writer;
    struct recording recording; // Its events have the attributes that the kernel was given.
    struct search_options no_options;
    struct search_context search;
    struct module_map module_map;
    struct perf_stack_reader stack_reader;
    struct walker walker;
    const struct architecture *architecture; // this machine's, or NULL
    struct symbol_archive archive;
    struct file_versions file_versions;
    struct runtimes runtimes;
    struct interpreter_stop interpreter_stop;
    last_registers last_registers; // kept only where another file will follow
    size_t written_runtime_frames, written_traced_functions;
    const struct traps *traps; // of --trace, or NULL
    uint64_t runtime_patience, last_runtime_sample;
    task_change_vector changes;      // of the last pipeline_feed(), in the order of time
    task_change_vector unread_execs; // whose arguments are still to be read
    // The recorder sets and owns these two, which outlast a file.
    struct deep_stacks *deep_stacks;
    struct cpu_account *account;
    uint32_t repeater; // its pid, or 0; see repeater.h
};

// Starts a file on `descriptor`, which stays the caller's. `events` have the attributes that the kernel was given, and
// must last while samples are added. The pipeline must not move. A failure to write shows in `writer.failure`.
void pipeline_begin(struct record_pipeline *pipeline, int descriptor, const struct written_event *events, size_t count,
                    const struct record_options *options);

// Takes records other than samples, in any order, and empties the buffer.
void pipeline_feed(struct record_pipeline *pipeline, byte_buffer *records);

// Takes a sample that the kernel has written. All that happened before it must have been fed. `capture` is NULL
// unless a BPF program has run at the sample, and empty if that has captured nothing. `other_stack` is from that
// program too.
void pipeline_add_sample(struct record_pipeline *pipeline, const struct record *record, const struct bytes *capture,
                         struct stack_copy other_stack);

// Reads the interpreter, if there is one, of a thread that the tracer holds. That serves its next pipeline_add_stack().
void pipeline_capture_stopped(struct record_pipeline *pipeline, uint32_t pid, uint32_t tid, const uint64_t *registers);

// Takes a user-mode sample that the recorder has taken itself, for one of the pipeline's events. The caller sets its
// pid, tid, time and user leaf, the registers of the event's mask, and a copy of at most pipeline_stack_room() bytes.
void pipeline_add_stack(struct record_pipeline *pipeline, const struct written_event *event, struct stack_sample sample,
                        uint64_t period);

// What a sample of the heap has beside its stack.
struct allocation {
    uint64_t period, size;
    uint64_t thread_pointer;
    uint64_t sampler_start, sampler_end; // The frames in this code, and all that they have called, are left out.
};

struct allocation_site {
    unwound_vector frames; // from the allocator's caller on. They are the pipeline's, and last until its next sample.
    bool has_interpreter;  // Its frames can be read only of a thread that holds still.
};

// Takes a sample for the last event, which is the heap's. It is set up as for pipeline_add_stack(), with the usual
// registers and a copy of any size. A thread that holds still needs no copy.
struct allocation_site pipeline_add_allocation(struct record_pipeline *pipeline, struct stack_sample sample,
                                               struct allocation allocation);

// Whether pipeline_add_stack() would unwind the sample to its thread's entry.
bool pipeline_stack_is_complete(struct record_pipeline *pipeline, const struct written_event *event,
                                struct stack_sample sample);

// Returns how many bytes of stack fit in one of the event's samples.
size_t pipeline_stack_room(const struct written_event *event);

// Returns how many nanoseconds records may wait before they are fed. That is little while stacks or runtimes are read
// from running processes, or mapped files are being overwritten. `now` is on CLOCK_MONOTONIC.
uint64_t pipeline_patience(const struct record_pipeline *pipeline, uint64_t now);

// Completes the file. `output` is its path, or NULL if nothing can be kept beside it.
void pipeline_finish(struct record_pipeline *pipeline, const char *output);

void pipeline_free(struct record_pipeline *pipeline);
