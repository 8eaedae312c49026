// Fetches stored stacks and names by id, and adds them to a profile.
#pragma once

#include "fleet/schema.h"

// Set the first three fields and zero the rest. Then request ids with lookup_want_*(), call lookup_fetch(), and add the
// results to the profile with lookup_take_*().
struct lookup {
    struct profile *profile;
    bool inlined, lines; // whether to keep those

    TABLE(struct wanted_stack) stacks;
    TABLE(struct wanted_frame) frames;
    VECTOR(struct frame_row) frame_rows;
    struct stack_tree tree;         // the fetched stacks. Its frames are numbers in `frames`
    struct taken_node *taken_nodes; // one for each node of `tree`
    index_vector pending_nodes;
    struct string_table strings;
};

// These request an id, and return the number by which to take it. Stacks are fetched quickest when they are requested
// in the order of family and id.
uint32_t lookup_want_stack(struct lookup *lookup, uint64_t id, uint32_t family);
uint32_t lookup_want_name(struct lookup *lookup, uint64_t id);

// Fetches all that was requested. The days are the first and the last of the profiles.
bool lookup_fetch(struct lookup *lookup, struct server *server, uint16_t first_day, uint16_t last_day,
                  struct error *error);

// Sets the key's `stack` and `end`. Fails, and sets a marker, if the server lacks the stack or any of its frames.
// It is quickest when the calls for one `jit_pid` come together.
bool lookup_take_stack(struct lookup *lookup, uint32_t number, uint32_t jit_pid, struct sample_key *key);

// Returns the name as a string number of the profile.
uint32_t lookup_take_name(struct lookup *lookup, uint32_t number);

void lookup_free(struct lookup *lookup);
