// Writes the flat report as a table, TSV or JSON, and holds the helpers that the other tables share.
#pragma once

#include "analysis/quality.h"
#include "analysis/totals.h"
#include "base/json_writer.h"
#include "render/text/printer.h"

#include <stdio.h>

enum table_format { FORMAT_TABLE, FORMAT_TSV, FORMAT_JSON, FORMAT_MARKDOWN };

enum row_order { SORT_SELF, SORT_TOTAL };

struct report_options {
    enum breakdown by;
    enum table_format format;
    size_t limit; // of rows; 0 for all
    enum row_order order;
    bool skips_inlined;          // only by function; see totals_build_without_inlined()
    const char *command_for_all; // which shows all rows, if the running one has no --limit; or NULL
};

void write_report(FILE *stream, const struct profile *profile, const struct quality *quality,
                  struct report_options options);

// The rest of this file is shared by all tables.

struct breakdown_names {
    const char *name, *within; // the second may be NULL
};

struct breakdown_names names_of_breakdown(enum breakdown by);

// Formats a weight for people, as a duration or a number without its unit. weight_width() returns the columns that
// weights up to `greatest` take.
struct short_text as_weight(const struct profile *profile, uint64_t weight);
size_t weight_width(const struct profile *profile, uint64_t greatest);

// Writes the profile's summary and an empty line.
void write_summary(struct printer *printer, const struct profile *profile, const struct quality *quality);

#define TOO_FEW_SAMPLES "There are too few samples for these shares to mean anything."

// Writes an empty line and a caution below a table, if the `count` samples that it divides are too few.
void write_caution(struct printer *printer, const struct profile *profile, uint64_t count);

// These write the columns or members that all tables of functions share. The caller adds its own, and ends the row.
#define TSV_HEADER "self\ttotal\tname\tself_samples\ttotal_samples"
void begin_tsv_row(FILE *stream, const struct profile *profile, const char *name, struct cost cost);
void begin_json_table(struct json *json, const struct profile *profile, const struct quality *quality, const char *by);
void begin_json_row(struct json *json, const struct profile *profile, const char *name, struct cost cost);

// Closes the array of rows and the object around it, and flushes.
void end_json_table(struct json *json);

// Returns how many of `count` rows the limit allows.
static inline size_t limited_row_count(struct report_options options, size_t count)
{
    return options.limit ? MIN(options.limit, count) : count;
}
