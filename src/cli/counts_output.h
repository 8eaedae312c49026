// What `stat` prints.
#pragma once

#include "record/counting.h"

#include <stdio.h>

void write_counts(FILE *stream, const struct counts *counts);

// One line.
void write_counts_json(FILE *stream, const struct counts *counts);
