// Encodes a profile's frames and stacks as rows of the tables. Their ids are hashes of their content, so all machines
// agree on them.
#pragma once

#include "base/hash.h"
#include "fleet/rows.h"
#include "profile/profile.h"

struct stored_stack {
    uint64_t id;
    uint32_t family;  // a hash of its outermost frames, by which the stacks of one program lie together
    uint32_t jit_pid; // what ANY_PROCESS stands for in its frames, or 0
};

struct dictionary {
    const struct profile *profile;
    byte_buffer frame_rows, stack_rows; // those asked for so far, each once, and each after its length

    uint32_t *module_pids;
    uint64_t *frame_ids;
    struct stack_summary *summaries;
    TABLE(uint64_t) known_frames, known_stacks;
    byte_buffer row;
    index_vector frames;
};

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    return XXH3_64bits((uint64_t[]){htole64(first), htole64(second)}, 2 * sizeof(uint64_t));
}

// The profile is borrowed until dictionary_free().
void dictionary_init(struct dictionary *dictionary, const struct profile *profile);

// Adds the rows of a stack and its frames, unless they are there, and returns its ids.
struct stored_stack dictionary_add_stack(struct dictionary *dictionary, uint32_t stack, enum stack_end end);

// Adds the name of a thread or a process, which is stored as a frame, and returns its id.
uint64_t dictionary_add_name(struct dictionary *dictionary, const char *name);

void dictionary_free(struct dictionary *dictionary);
