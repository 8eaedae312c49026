// The one path from inputs to an output: load, filter, write. The commands and libperflame both go through it.
#pragma once

#include "analysis/filter.h"
#include "formats/table.h"

// Sets the load options so that the readers keep all that the format's writer needs.
void driver_prepare(struct load_options *options, const struct format *format);

// Merges the inputs into an initialised profile and filters it. Fails with ERROR_NO_SAMPLES if nothing is left, unless
// the profile `may_be_empty`. The caller frees the profile either way, and finds the readers' warnings in its notes.
// With `keeps_inputs`, the inputs' names and the options must outlive the profile.
bool driver_load(struct profile *profile, const string_vector *inputs, const struct load_options *options,
                 const struct filter *filter, struct error *error);

struct driver_output {
    const struct format *format;
    const char *path; // "-" is standard output
    bool may_gzip;    // the output is gzipped if its name ends in .gz
    // For a format that is a folder: one that the caller opened before loading, so as to fail early, and will close.
    // With NULL, driver_write() opens its own.
    struct ctf_trace *folder;
    const char *input; // for a format that is a folder: the name of the input, for messages
    struct progress progress;
};

// Writes the profile. The file or folder appears whole or not at all.
bool driver_write(const struct driver_output *output, const struct profile *profile, struct write_options options,
                  struct error *error);
