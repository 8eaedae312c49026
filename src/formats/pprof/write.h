// pprof's protocol buffer, not compressed. Threads are the labels thread, process, tid and pid.
#pragma once

#include "formats/write_options.h"

void write_pprof(FILE *stream, const struct profile *profile, struct export_options options);
