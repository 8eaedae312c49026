// Writes the text that `perf script -F +pid --ns` prints: each sample of the events shown, with its stack. Write errors
// are left in the stream.
#pragma once

#include "formats/write_options.h"

// Without timed samples, all those of one stack and thread are written as one, with their whole weight.
void write_script(FILE *stream, const struct profile *profile, struct write_options options);
