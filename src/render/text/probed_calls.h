// Writes what `perflame calls` adds for probed functions: how their calls ended, a histogram, and the slowest calls.
#pragma once

#include "analysis/call_times.h"
#include "base/json_writer.h"

// Appends the lines that head the table.
void add_probed_summary(text_buffer *text, const struct profile *profile);

// Writes a section for each of the first few rows, and says which of the others have calls that were not whole.
void write_probed_details(FILE *stream, const struct profile *profile, const struct call_row *rows, size_t count);

// These add to a line or an object that has been begun.
void write_probed_tsv_header(FILE *stream);
void write_probed_tsv_cells(FILE *stream, const struct probed_totals *function);
void write_probed_json(struct json *json, const struct profile *profile, const struct probed_totals *function);
