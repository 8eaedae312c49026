// The format in which the viewer's HTML holds a profile, which web/viewer/profile.js reads. Each file carries its own
// reader, so the format can change freely.
//
// It is a header in JSON, then tables, and then their names and other strings in JSON. A zero byte ends each
// JSON value. A table is its number of rows and then its columns, all in LEB128. A column is 1 and its
// cells, or 0 and the one value that they all have. A table without rows has no columns.
#pragma once

#include "analysis/numbering.h"
#include "base/json_writer.h"
#include "render/diff_tree.h"
#include "render/viewer.h"

struct viewer_comparison {
    const struct diff_options *options;
    const struct diff_tree *diff;
};

struct viewer_data {
    FILE *stream;
    const struct profile *profile;
    struct timeline timeline; // borrowed: the profile's, or none if it is too long
    uint64_t shortest_call;   // of those that are kept
    uint64_t *timed_counts;   // by event
    struct numbering threads, stacks, frames;
    struct string_table names, strings; // of frames; of all else
};

// Chooses and numbers what goes into the file. The profile and the stream are borrowed.
void viewer_data_init(struct viewer_data *data, FILE *stream, const struct profile *profile);
void viewer_data_free(struct viewer_data *data);

// `comparison` is NULL for one profile.
void viewer_write_header(struct viewer_data *data, struct viewer_options options,
                         const struct viewer_comparison *comparison);
void viewer_write_tables(struct viewer_data *data, unsigned jobs);

// These write parts of the header: values of an open array, first that of the shown events; and one object.
void viewer_write_diagnoses(struct json *json, const struct viewer_data *data);
void viewer_write_comparison(struct json *json, const struct viewer_comparison *comparison);

// Writes one object of the header.
void viewer_write_code(struct json *json, const struct viewer_data *data, const struct viewer_code *code);

static inline void viewer_end_json(struct json *json)
{
    json_flush(json);
    putc(0, json->stream);
}
