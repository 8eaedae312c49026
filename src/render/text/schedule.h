// Writes how long each thread ran, waited and was blocked, as a table, TSV or JSON.
#pragma once

#include "render/text/report.h"

// Returns whether the timeline has the state of any thread.
bool has_thread_schedule(const struct profile *profile);

// A row is a process if `options.by` is BY_PROCESS, and otherwise a thread.
void write_schedule(FILE *stream, const struct profile *profile, struct report_options options);
