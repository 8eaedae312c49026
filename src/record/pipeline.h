// The way of a record from the kernel to the file: address spaces are followed, and stack copies become callchains.
#pragma once

#include "formats/perf/stack.h"
#include "formats/perf/writer.h"
#include "record/cpu_account.h"
#include "record/deep_stacks.h"
#include "record/file_versions.h"
#include "record/options.h"
#include "record/symbol_archive.h"

struct record_pipeline {
    bool unwinds;
    struct perf_writer writer;
    struct recording recording; // as the kernel describes its records
    struct search_options no_options;
    struct search search;
    struct module_map module_map;
    struct perf_stack_reader stack_reader;
    struct walker walker;
    struct symbol_archive archive;
    struct file_versions file_versions;
    task_change_vector changes; // of the last pipeline_feed(), in the order of time
    // The recorder sets these two, which outlast a file.
    struct deep_stacks *deep_stacks;
    struct cpu_account *account;
};

// `events` have the attributes that the kernel was given. The pipeline must not move.
void pipeline_begin(struct record_pipeline *pipeline, int descriptor, const struct written_event *events, size_t count,
                    const struct record_options *options);

// Takes records in any order: their mappings, names and forks apply before any sample is walked. Empties the buffer.
void pipeline_feed(struct record_pipeline *pipeline, byte_buffer *records);

// Takes one sample. All that happened before it must have been fed.
void pipeline_add_sample(struct record_pipeline *pipeline, const struct record *record);

// Completes the file. `output` is its path, or NULL if nothing can be kept beside it.
void pipeline_finish(struct record_pipeline *pipeline, const char *output);

void pipeline_free(struct record_pipeline *pipeline);
