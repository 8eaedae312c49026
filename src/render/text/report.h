// Where the weight went, as a table for people or for programs.
#pragma once

#include "analysis/quality.h"
#include "analysis/totals.h"
#include "render/text/page.h"

#include <stdio.h>

enum table_format { FORMAT_TABLE, FORMAT_TSV, FORMAT_JSON };

struct report_options {
    enum breakdown by;
    enum table_format format;
    size_t limit; // of rows; 0 for all
};

void write_report(FILE *stream, const struct profile *profile, const struct quality *quality,
                  struct report_options options);

// The rest is what all tables share.

struct breakdown_names {
    const char *name, *within; // the second may be NULL
};

struct breakdown_names names_of_breakdown(enum breakdown by);

// For people: a duration, or a number without its unit. The second gives the columns that such take.
struct short_text as_weight(const struct profile *profile, uint64_t weight);
size_t weight_width(const struct profile *profile, uint64_t greatest);

// With an empty line after it.
void write_summary(struct page *page, const struct profile *profile, const struct quality *quality);

// The caller adds its own columns or members to these, and ends them.
#define TSV_HEADER "self\ttotal\tname\tself_samples\ttotal_samples"
void begin_tsv_row(FILE *stream, const struct profile *profile, const char *name, struct tally tally);
void begin_json_table(FILE *stream, const struct profile *profile, const struct quality *quality, const char *by);
void begin_json_row(FILE *stream, const struct profile *profile, const char *name, struct tally tally, bool is_first);
