// What a reader of one format provides, and what all readers share.
#pragma once

#include "builder/options.h"
#include "formats/input.h"
#include "profile/profile.h"

struct input_format {
    bool (*recognises)(struct bytes content);
    // Adds to what the profile has. With `options->timeline`, an input that has times also adds to that.
    bool (*load)(struct profile *profile, struct input *input, const struct load_options *options, struct error *error);
};

extern const struct input_format perf_data_format, ctf_format, pprof_format, firefox_format, script_format,
    folded_format;

// Fails if the profile already has weights in another unit.
bool import_set_unit(struct profile *profile, const struct input *input, const char *unit, struct error *error);

// Ends a reader's use of its state: calls `close` now, or when the profile is freed if the options keep inputs open.
void import_release(struct profile *profile, const struct load_options *options, void *state,
                    void (*close)(void *state));
