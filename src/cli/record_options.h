// The options and steps that `run`, `record`, `compare` and `stat` have in common.
#pragma once

#include "cli/read_options.h"

extern const struct option_group target_options, sampling_options, tracing_options;

// Takes a list of pids and process names, as -p does.
TAKE(take_processes);

// Takes the length of a period, as --every does.
TAKE(take_every);

// Completes `settings->record` from the operands. Returns the exit status, or -1 to go on.
int finish_record_options(const struct command *command, struct settings *settings);

// Creates NAME-TIME, or NAME-TIME-2 and so on where several start at once, and returns that as a string to free().
// On failure it prints the error and returns NULL.
char *create_recording_folder(const char *name);

// Calls record() so that a binary that shrinks or cannot be opened does not end the recording. See faults.h.
bool record_tolerantly(const struct record_options *options, struct record_result *result, struct error *error);

// Returns the command's own exit status if that is not 0. Otherwise it is EXIT_FAILED if the recording or its symbols
// are incomplete, or the caller's own work is.
int status_of_recording(const struct record_result *result, bool is_rest_done);
