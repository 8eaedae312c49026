// The runner is the process that `perflame compare` records. It runs the two commands in pairs until it is sure or the
// time is up. One recording of it spares each run the recorder's start, and treats both commands alike.
#pragma once

#include "cli/settings.h"

// The runner was asked to end, and has written the pairs that were complete.
enum { RUNNER_INTERRUPTED = 3 };

// Takes the settings of `compare`, with the trial's folder as a third operand, and writes the table of runs there. It
// prints its own errors, and returns the exit status.
int run_trial(struct settings *settings);

// Returns the slowdown that the verdict allows, as a fraction.
double trial_gate(const struct settings *settings);

// Appends a command without the arguments that could be secrets.
void add_command_name(text_buffer *text, const char *line);
