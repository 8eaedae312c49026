// Entering what passes between two steps: under the innermost call, or under the instructions that samples fall on.
#pragma once

#include "pt/ledger.h"

// Where the replay stands in a path.
struct path_cursor {
    const struct path *path;
    size_t step;
    uint64_t instructions; // that have been entered
    size_t stride;
    uint64_t stride_start; // the instructions before that one
};

struct sampler {
    struct ledger *ledger;
    struct block_cache cache; // entered for the thread at hand
};

// Brings the thread up to the step's time and instructions.
void pass_time(struct sampler *sampler, struct traced_thread *thread, struct path_cursor *cursor,
               const struct step *step);

// The number of an address's site in the result.
uint32_t location_number(struct sampler *sampler, uint64_t address);
