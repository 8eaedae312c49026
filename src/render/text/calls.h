// Writes each function's calls and durations from probes or a hardware trace, as a table, TSV or JSON.
#pragma once

#include "analysis/call_times.h"
#include "render/text/report.h"

// Appends a phrase that gives the trace's time resolution, or says that it has none.
void add_resolution(text_buffer *text, const struct hardware_trace *trace);

void write_calls(FILE *stream, const struct profile *profile, const struct call_times *times,
                 struct report_options options);
