// Writes the part of the doctor's report that is about hardware traces. A profile without a trace gives no output.
#pragma once

#include "base/json_writer.h"
#include "profile/profile.h"

void write_trace_diagnosis(FILE *stream, const struct profile *profile);

// Adds the member "trace" to the open object.
void write_trace_diagnosis_json(struct json *json, const struct profile *profile);
