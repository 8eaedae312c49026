// The folder of a trial has its recording, perf.data, and this table of the runs in it. docs/compare.md has the layout.
#pragma once

#include "analysis/trial.h"
#include "base/error.h"

bool is_trial_folder(const char *path);

// Writes the folder's table, whole or not at all.
bool trial_runs_write(const char *folder, const run_pair_vector *pairs, struct error *error);

// Appends the pairs of the folder's table, and fails if there are none. The caller frees them either way.
bool trial_runs_read(const char *folder, run_pair_vector *pairs, struct error *error);
