// Reading any input into a profile. The format is told from the content.
#pragma once

#include "builder/options.h"
#include "formats/input.h"
#include "profile/profile.h"

// The event of folded stacks, which do not say what their weights count.
#define FOLDED_EVENT_NAME "folded stacks"

// Adds to what the profile has. Warnings and notices go into the profile's notes, also on failure.
bool import_profile(struct profile *profile, const char *path, const struct load_options *options, struct error *error);

// The same, for an input that the caller has opened and will close.
bool import_input(struct profile *profile, struct input *input, const struct load_options *options,
                  struct error *error);
