// Writes pprof's protocol buffer, not compressed. A sample's thread is in the labels thread, process, tid and pid.
// Write errors are left in the stream.
#pragma once

#include "formats/write_options.h"

void write_pprof(FILE *stream, const struct profile *profile, struct write_options options);
