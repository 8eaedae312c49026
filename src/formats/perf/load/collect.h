// Saves the files that named a recording in its symbols folder.
#pragma once

#include "formats/perf/load/session.h"

// Call it after the builder has finished. Fails if the input is a pipe, or the folder cannot be written.
bool collect_files(struct session *session, struct error *error);
