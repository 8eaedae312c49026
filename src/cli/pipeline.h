// What the commands that read a profile have in common: load, filter, write, and say what is wrong.
#pragma once

#include "cli/command.h"

typedef void profile_writer(FILE *stream, const struct profile *profile, const struct quality *quality,
                            const struct settings *settings);

struct pipeline {
    const char *default_output; // NULL when there is nothing to write
    profile_writer *write;
    // In place of `write`, for an output that is not one stream.
    bool (*deliver)(const struct profile *profile, const struct quality *quality, const struct settings *settings,
                    struct error *error);
    bool tells_quality; // by itself, so that no warning is needed
    bool names_output;  // in a notice
};

// Fails if writing `settings->output` would destroy a recording.
bool check_output(const struct settings *settings, struct error *error);

// A mistyped path would otherwise just cost names.
bool check_search_paths(const struct search_options *search, struct error *error);

// Reads the operands or the query into an initialised profile, filters it, and prints its notes.
bool load_profile(struct profile *profile, struct settings *settings, struct error *error);

// Prints nothing if it is good.
void warn_of_quality(const struct profile *profile, const struct quality *quality);

// Returns the exit status.
int run_pipeline(struct settings *settings, struct pipeline pipeline);
