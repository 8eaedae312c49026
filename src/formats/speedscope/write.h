// Writes speedscope's own format: one sampled profile for each group of threads, in the order of time if the profile
// has times. Write errors are left in the stream.
#pragma once

#include "formats/write_options.h"

void write_speedscope(FILE *stream, const struct profile *profile, struct write_options options);
