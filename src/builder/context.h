// What all stages of the builder read. The reader sets it, and it does not change while samples are being added.
#pragma once

#include "builder/options.h"
#include "process/module_map.h"
#include "profile/profile.h"
#include "runtime/frames.h"

struct builder_context {
    struct profile *profile;
    const struct load_options *options;
    const char *input_name; // for messages
    struct module_map *module_map;
    const struct runtime_frames *runtime_frames; // may be NULL

    // These may be set later, until the first worker is asked for.
    struct number_range times; // of the samples to keep
    uint64_t expected_samples; // sizes the caches; may be 0
    const struct links *links; // completes truncated stacks; may be NULL
    bool keeps_times;          // Samples go into the timeline too.
    bool names_only_functions; // The locations are functions' starts, which stand for all their code.
};
