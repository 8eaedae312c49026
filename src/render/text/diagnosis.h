// Writes the report of `perflame doctor INPUT`: the profile's quality, the file behind each module, and the remedies.
#pragma once

#include "analysis/quality.h"

#include <stdio.h>

void write_diagnosis(FILE *stream, const struct profile *profile, const struct quality *quality);
void write_diagnosis_json(FILE *stream, const struct profile *profile, const struct quality *quality);
