// One file of a recording. With --every there is one for each period, and a thread of its own finishes the last while
// the next is being recorded.
#pragma once

#include "record/output.h"
#include "record/pipeline.h"

struct part {
    const struct record_options *options;
    char *path;
    struct record_output output;
    struct record_pipeline pipeline;
    bool is_deleted; // by someone else, while it was being written
    bool asks_jvms;  // when it is finished
    pthread_t finisher;
    bool has_finisher;
    atomic_bool finished;
};

// Creates the file, under a passing name. NULL if that fails.
struct part *part_create(const struct record_options *options, const struct written_event *events, size_t count,
                         struct error *error);

// Gives the file its name, once there is sure to be a recording. Warns if it gets another, and updates `path`.
void part_install(struct part *part);

// Starts `next` with what `part` knows of the processes that still run.
void part_hand_over(struct part *part, struct part *next);

// Completes the file, saves its symbols, and tells `on_period`.
void part_finish(struct part *part);
void part_finish_in_background(struct part *part);

// Joins the finishing thread and adds the part's totals to `result`. Either argument may be NULL.
void part_free(struct part *part, struct record_result *result);
