// The doctor's part on hardware traces. Both write nothing for a profile without one.
#pragma once

#include "profile/profile.h"

#include <stdio.h>

void write_trace_diagnosis(FILE *stream, const struct profile *profile);

// One member of an object, after a comma.
void write_trace_diagnosis_json(FILE *stream, const struct profile *profile);
