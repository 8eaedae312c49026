// Turning the ids of stored stacks and names into a profile's own.
#pragma once

#include "fleet/schema.h"

// First say what is wanted, then fetch it, and then take it. A zeroed one is ready once its first fields are set.
struct lookup {
    struct profile *profile;
    bool inlined, lines; // whether to keep those

    TABLE(struct wanted_stack) stacks;
    TABLE(struct wanted_frame) frames;
    VECTOR(struct frame_row) frame_rows;
    index_vector stack_frames;
    struct string_table strings;
};

// These give a number to take it by.
uint32_t lookup_want_stack(struct lookup *lookup, uint64_t id, uint32_t family);
uint32_t lookup_want_name(struct lookup *lookup, uint64_t id);

// The days are those of the profiles.
bool lookup_fetch(struct lookup *lookup, struct server *server, uint16_t first_day, uint16_t last_day,
                  struct error *error);

// Sets the key's `stack` and `end`. Fails, and sets a marker, if the server lacks the stack or any of its frames.
// It is quickest when the calls for one `jit_pid` come together.
bool lookup_take_stack(struct lookup *lookup, uint32_t number, uint32_t jit_pid, struct sample_key *key);

// Gives a string of the profile.
uint32_t lookup_take_name(struct lookup *lookup, uint32_t number);

void lookup_free(struct lookup *lookup);
