// Writes `report --by lock`: each lock's waits, with the stacks that waited and those that released it.
#pragma once

#include "render/text/report.h"

void write_locks(FILE *stream, const struct profile *profile, const struct quality *quality,
                 struct report_options options);
