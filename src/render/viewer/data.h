// The profile as the page holds it, which web/viewer/profile.js reads. A page has its own reader, so the format can
// change freely.
//
// It is a header and the doctor's findings in JSON, then tables, and then their strings in JSON. A zero byte ends each
// JSON value. A table is its number of rows and then its columns, all in LEB128.
#pragma once

#include "analysis/numbering.h"
#include "base/json_writer.h"
#include "render/viewer.h"

struct page_data {
    FILE *stream;
    const struct profile *profile;
    struct timeline timeline; // borrowed: the profile's, or none if it is too long
    uint64_t shortest_call;   // of those that are kept
    uint64_t *timed_counts;   // by event
    struct numbering threads, stacks, frames;
    struct string_table strings;
};

void page_data_init(struct page_data *data, FILE *stream, const struct profile *profile);
void page_data_free(struct page_data *data);

void write_page_header(struct page_data *data, const struct quality *quality, struct viewer_options options);
void write_page_tables(struct page_data *data);

static inline void end_page_json(struct json *json)
{
    json_flush(json);
    putc(0, json->stream);
}
