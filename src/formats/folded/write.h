// Writes folded stacks: a line `root;…;leaf WEIGHT` for each, in the order of `LC_ALL=C sort`. Write errors are left in
// the stream.
#pragma once

#include "analysis/labels.h"

#include <stdio.h>

void write_folded(FILE *stream, const struct profile *profile, struct label_options options);
