// Turns an input into an upload batch, and stores a batch in ClickHouse. `push` and `record --db` share these steps.
#pragma once

#include "analysis/filter.h"
#include "builder/options.h"
#include "fleet/upload.h"
#include "formats/input.h"

// How profiles are stored. Zero and NULL are the defaults.
struct store_options {
    string_vector labels; // each is "KEY=VALUE"
    const char *cluster;  // the cluster on which to create the tables
    uint32_t resolution;  // of the samples' times, in seconds
    const char *spool;    // the folder in which batches wait while the server is unreachable
    uint64_t spool_size;  // its cap, in bytes
};

struct push_options {
    const struct load_options *load;
    const struct filter *filter;
    const struct store_options *store;
};

// Appends the batch for an open input to `batch`. An input that is a batch already is copied as it is. `profile` must
// be initialised and empty, and is left with what was read and with the reader's notes. Fails if the input cannot be
// read, or if the options leave no sample. The caller frees the batch and the profile and closes the input, also after
// a failure.
bool push_pack(byte_buffer *batch, struct profile *profile, struct input *input, struct push_options options,
               struct error *error);

// Uploads a batch to a server on which schema_prepare() has succeeded. The batch is borrowed, and `name` is for
// messages. Fails if the batch is damaged or the upload fails; it is then safe to repeat. Sets `sample_count` even on
// failure, and to 0 if the batch is damaged.
bool push_store(struct server *server, const char *name, struct bytes batch, uint64_t *sample_count,
                enum upload_outcome *outcome, struct error *error);
