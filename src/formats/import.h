// Reads one input of any format into a profile. It asks each reader in table.c whether it recognises the content.
#pragma once

#include "builder/options.h"
#include "formats/input.h"
#include "profile/profile.h"

// The event of folded stacks, which do not say what their weights count.
#define FOLDED_EVENT_NAME "folded stacks"

// Opens `path` as input_open() does, and adds its samples to the profile. Warnings and notices go into the profile's
// notes, also on failure. Fails with ERROR_CANCELLED if the options' progress was cancelled meanwhile.
bool import_profile(struct profile *profile, const char *path, const struct load_options *options, struct error *error);

// Does the same for an input that the caller has opened and will close.
bool import_input(struct profile *profile, struct input *input, const struct load_options *options,
                  struct error *error);
