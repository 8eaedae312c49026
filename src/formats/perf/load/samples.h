// Gives a recording's samples to the builder, with stand-ins for the time that has none.
#pragma once

#include "formats/perf/load/loader.h"

// The events must have been chosen. Returns how many samples were skipped as damaged.
uint64_t perf_add_samples(struct perf_loader *loader);
