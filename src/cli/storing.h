// What `push` and `record --db` have in common.
#pragma once

#include "cli/command.h"
#include "fleet/upload.h"
#include "formats/input.h"

extern const struct option_group store_options;

// Makes a parcel of an open input, or passes on one that is a parcel already. The profile must be empty, and is left
// with what was read, and its notes.
bool pack_input(byte_buffer *parcel, struct profile *profile, struct input *input, const struct settings *settings,
                struct error *error);

// `name` is for messages. Gives the number of samples, which is 0 if the parcel itself is at fault.
bool store_parcel(struct server *server, const char *name, struct bytes bytes, uint64_t *sample_count,
                  enum upload_outcome *outcome, struct error *error);
