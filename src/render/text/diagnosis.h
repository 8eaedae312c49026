// Writes the report of `perflame doctor INPUT`: the profile's quality, the file behind each module, and the remedies.
#pragma once

#include "analysis/quality.h"

#include <stdio.h>

void write_diagnosis(FILE *stream, const struct profile *profile, const struct quality *quality);
void write_diagnosis_json(FILE *stream, const struct profile *profile, const struct quality *quality);

// Writes that JSON for a profile whose counts are taken as they are. With `by_time` they are microseconds.
void write_judgement_json(FILE *stream, const struct profile *profile, const struct quality *quality,
                          uint64_t throttles, bool by_time);
