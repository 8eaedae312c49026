// An output segment is one file of a recording. With --every there is one for each period, and a thread of its own
// finishes the last segment while the next is being recorded.
#pragma once

#include "record/output.h"
#include "record/pipeline.h"

struct output_segment {
    const struct record_options *options;
    char *path;
    struct record_output output;
    struct record_pipeline pipeline;
    bool is_deleted; // Someone else removed the file while it was being written.
    pthread_t finisher;
    bool has_finisher;
    atomic_bool finished;
};

// Creates the file under a temporary name. Returns NULL if that fails.
struct output_segment *segment_create(const struct record_options *options, const struct written_event *events,
                                      size_t count, struct error *error);

// Gives the file its name, once there is sure to be a recording. If it gets another name, warns and updates `path`.
void segment_install(struct output_segment *segment);

// Starts `next` with what `segment` knows of the processes that still run.
void segment_hand_over(struct output_segment *segment, struct output_segment *next);

// Completes the file, saves its symbols, and calls `on_period`. Failures become warnings.
void segment_finish(struct output_segment *segment);

// Runs segment_finish() on a new thread, or at once if no thread can be started.
void segment_finish_in_background(struct output_segment *segment);

// Joins the finishing thread, adds the segment's totals to `result`, and frees the segment, which may be NULL.
void segment_free(struct output_segment *segment, struct record_result *result);
