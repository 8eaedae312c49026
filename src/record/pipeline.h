// The way of a record from the kernel to the file: address spaces are followed, and stack copies become callchains.
#pragma once

#include "perfdata/writer.h"
#include "record/keeper.h"
#include "record/live_stacks.h"
#include "record/options.h"

struct record_pipeline {
    bool unwinds;
    struct perf_writer writer;
    struct recording recording; // as the kernel describes its records
    struct search_options no_options;
    struct search search;
    struct catalog catalog;
    struct walker walker;
    struct keeper keeper;
    VECTOR(bool) used; // by binary: a sample had it
    VECTOR(struct task_change) changes;
    struct live_stacks live_stacks;
    struct links links;
    uint32_t links_settled; // how many came before these
    bool has_cut_stacks;    // among those that the links have seen
};

// `events` have the attributes that the kernel was given. The pipeline must not move.
void pipeline_begin(struct record_pipeline *pipeline, int descriptor, const struct written_event *events, size_t count,
                    const struct record_options *options);

// The three steps of a round: see rings.h. The context is the pipeline.
void pipeline_preview(void *context, const struct record *record);
void pipeline_apply(void *context, const struct record *unused);
void pipeline_consume(void *context, const struct record *record);

// A whole round for records that we made up. Empties the buffer.
void pipeline_feed(struct record_pipeline *pipeline, byte_buffer *records);

// Completes the file. `output` is its path, or NULL if nothing can be kept beside it.
void pipeline_finish(struct record_pipeline *pipeline, const char *output);

void pipeline_free(struct record_pipeline *pipeline);
