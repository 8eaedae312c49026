// Decides which of a recording's events the profile shows, and in what unit.
#pragma once

#include "formats/perf/load/loader.h"

// Sets the loader's `events` and `off_cpu`, and the profile's unit. Fails if the recording lacks what the options ask
// for.
bool perf_choose_events(struct perf_loader *loader, struct error *error);
