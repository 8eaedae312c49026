// What the commands that read a profile have in common: load, filter, write, and say what is wrong.
#pragma once

#include "cli/command.h"

typedef void profile_writer(FILE *stream, const struct profile *profile, const struct quality *quality,
                            const struct settings *settings);

struct pipeline {
    const char *default_output; // NULL when there is nothing to write
    profile_writer *write;
    bool tells_quality; // by itself, so that no warning is needed
    bool names_output;  // in a notice
};

// Fails if writing `settings->output` would destroy a recording.
bool check_output(const struct settings *settings, struct error *error);

// Returns the exit status.
int run_pipeline(struct settings *settings, struct pipeline pipeline);
