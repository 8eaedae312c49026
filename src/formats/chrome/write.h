// Writes Chrome's trace events, which Perfetto opens. A slice is a call of a hardware trace, or else a run of samples
// that share a frame. Write errors are left in the stream.
#pragma once

#include "formats/write_options.h"

void write_chrome(FILE *stream, const struct profile *profile, struct write_options options);
