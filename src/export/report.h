// Where the weight went, as a table for people or for programs.
#pragma once

#include "profile/quality.h"
#include "profile/totals.h"

#include <stdio.h>

enum table_format { FORMAT_TABLE, FORMAT_TSV, FORMAT_JSON };

struct report_options {
    enum breakdown by;
    enum table_format format;
    size_t limit; // of rows; 0 for all
};

void write_report(FILE *stream, const struct profile *profile, const struct quality *quality,
                  struct report_options options);
