// Prints the counts of `perflame stat`, for people or as JSON.
#pragma once

#include "record/counting.h"

#include <stdio.h>

void write_counts(FILE *stream, const struct event_counts *counts);

// Writes one object on one line, so that each interval is a line of its own.
void write_counts_json(FILE *stream, const struct event_counts *counts);
