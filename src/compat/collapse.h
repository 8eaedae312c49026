// Folds the text of `perf script` into stacks, byte for byte as stackcollapse-perf.pl does.
#pragma once

#include "compat/collapse_options.h"
#include "compat/script_input.h"

#include <stdio.h>

// Writes the folded stacks of the input. Warnings go to the input's remarks.
void collapse_perf(FILE *stream, struct script_input *input, const struct collapse_options *options);
