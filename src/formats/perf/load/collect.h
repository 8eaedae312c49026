// Saves the files that named a recording in its symbols folder.
#pragma once

#include "formats/perf/load/loader.h"

// Call it after the builder has finished. Fails if the input is a pipe, or the folder cannot be written.
bool perf_collect_files(struct perf_loader *loader, struct error *error);
