// Each function's calls and run time, as a table for people or for programs.
#pragma once

#include "analysis/call_times.h"
#include "render/text/report.h"

// "Times are good to about 12 ns, …"
void add_resolution(text_buffer *text, const struct hardware_trace *trace);

void write_calls(FILE *stream, const struct profile *profile, const struct call_times *times,
                 struct report_options options);
