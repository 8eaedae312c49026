// The reader of perf.data.
#pragma once

#include "import/import.h"

bool load_perf_data(struct profile *profile, struct input *input, const struct load_options *options,
                    struct error *error);
