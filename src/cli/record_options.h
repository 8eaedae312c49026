// The options of the commands that measure.
#pragma once

#include "cli/read_options.h"

extern const struct option_group target_options, sampling_options;

// Completes `settings->record` from the operands. Returns the exit status, or -1 to go on.
int finish_record_options(const struct command *command, struct settings *settings);

bool take_events(struct settings *settings, char *value, struct error *error);
