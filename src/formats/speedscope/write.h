// speedscope's own format: one sampled profile for each group, in the order of time where there is one.
#pragma once

#include "formats/write_options.h"

void write_speedscope(FILE *stream, const struct profile *profile, struct export_options options);
