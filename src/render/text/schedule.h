// How long each thread ran and waited, as a table for people or for programs.
#pragma once

#include "render/text/report.h"

// Whether the timeline says what any thread did.
bool has_thread_schedule(const struct profile *profile);

// `options.by` is BY_PROCESS, or else a row is a thread.
void write_schedule(FILE *stream, const struct profile *profile, struct report_options options);
