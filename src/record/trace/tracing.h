// Records the calls of --trace. It keeps the probes in step with the target's processes, turns their reports into the
// file's hits, and stops those that cost too much.
#pragma once

#include "record/pipeline.h"

// Loads the probes' program and measures its cost. Returns NULL if tracing is not possible here.
struct tracing *tracing_open(const struct record_options *options, struct target *target, struct error *error);

// Returns a descriptor that is readable when a thread waits for tracing_read().
int tracing_wakeups(const struct tracing *tracing);

// Probes the running processes, or prepares to probe the command. Fails if a name can never match.
bool tracing_attach(struct tracing *tracing, struct error *error);

// Follows the command until its libraries are loaded, which is before any of its own code runs. Fails in the same way.
bool tracing_await_command(struct tracing *tracing, struct error *error);

// Takes the reports that have arrived, and serves the threads that wait. Call it before the samples are read.
void tracing_read(struct tracing *tracing, struct record_pipeline *pipeline);

// Probes code that has come without passing a gate, as the pipeline's latest changes show.
void tracing_follow_changes(struct tracing *tracing, const struct record_pipeline *pipeline);

// Removes the probes, and takes their last reports.
void tracing_stop(struct tracing *tracing, struct record_pipeline *pipeline);

// Tells the user what was not seen, and adds to the result.
void tracing_report(struct tracing *tracing, struct record_result *result);

// Accepts NULL.
void tracing_close(struct tracing *tracing);
