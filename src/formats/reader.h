// The interface that the reader of each format implements, and the services that readers share. table.c lists them.
#pragma once

#include "builder/options.h"
#include "formats/input.h"
#include "profile/profile.h"

struct format_reader {
    // Judges by the content of the input's first file, without reading all of it.
    bool (*recognises)(struct bytes content);
    // Adds the input's samples to the profile, and with `options->timeline` their times. Warnings go into the
    // profile's notes. After a failure the profile can only be freed.
    bool (*load)(struct profile *profile, struct input *input, const struct load_options *options, struct error *error);
};

extern const struct format_reader perf_data_format, ctf_format, pprof_format, cpuprofile_format, speedscope_format,
    firefox_format, bpftrace_format, script_format, dtrace_format, folded_format;

// Sets the unit of the profile's weights. Fails if an earlier input had another unit.
bool import_set_unit(struct profile *profile, const struct input *input, const char *unit, struct error *error);

// Ends a reader's use of its state: calls `close` now, or when the profile is freed if the options keep inputs open.
void import_release(struct profile *profile, const struct load_options *options, void *state,
                    void (*close)(void *state));
