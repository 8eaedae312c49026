// Writes the Firefox Profiler's two formats. Both have their names inside, and ask no symbol server. Write errors are
// left in the stream.
#pragma once

#include "base/error.h"
#include "formats/write_options.h"

// Writes the Processed format.
void write_firefox(FILE *stream, const struct profile *profile, struct write_options options);

// The Gecko format has no weights: each sample is a row that counts once. So this fails if there are too many.
bool gecko_can_hold(const struct profile *profile, struct error *error);
void write_gecko(FILE *stream, const struct profile *profile, struct write_options options);
