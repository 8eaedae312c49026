// From a sample to the sites of its stack, by whichever means it was recorded.
#pragma once

#include "formats/perf/recording.h"
#include "process/resolver.h"
#include "profile/profile.h"

// A frame that was unwound from a copy of the stack.
struct unwound_frame {
    uint64_t address;       // within the instruction: the program counter, or the return address less one
    uint64_t stack_pointer; // 0 when unknown
};

typedef VECTOR(struct unwound_frame) unwound_vector;

// A chain of return addresses as it was recorded, and a site for each.
struct known_chain {
    uint32_t view;
    number_vector entries;
    index_vector locations;
};

// Where a sample was taken. Mostly that is where the last one was.
struct scene {
    uint32_t pid, event;
    uint64_t register_abi;
    size_t epoch;
    bool lasts; // for the whole epoch
    struct space_view user, kernel;
    const struct architecture *architecture; // may be NULL
};

// One thread's state, and its last result.
struct walker {
    const struct recording *recording;
    struct resolver resolver;
    bool ignores_joins; // that the recorder stored
    bool checks_leaves; // sets `misses_caller`, which takes the binaries' CFI
    bool keeps_addresses;
    struct stack_reader *beyond_copy; // gives the memory that a stack copy lacks; may be NULL
    struct scene scene;
    struct known_chain previous;

    index_vector locations;  // leaf first
    unwound_vector unwound;  // for the last of those
    number_vector addresses; // if kept: those at which the sites were looked up
    size_t kernel_depth;     // how many of the sites are the kernel's
    // Only names can show that a chain of frame pointers is complete, so until then it counts as broken.
    enum stack_end end;
    bool misses_caller;
};

void walker_init(struct walker *walker, const struct recording *recording, struct module_map *module_map);
void walker_free(struct walker *walker);

// What a quick look at a sample shows.
struct glance {
    struct location_query leaf;
    uint64_t callers[2]; // a hash of all that decides the rest of the stack, and how it ends
};

// Fails unless the callchain alone gives the stack.
bool walker_glance(struct walker *walker, const struct perf_sample *sample, uint64_t moment, struct glance *glance);

// Prefetches for a sample that is soon to be walked.
void walker_expect(const struct walker *walker, const struct perf_sample *sample);

// `moment` is from recording_moment().
void walk_sample(struct walker *walker, const struct perf_sample *sample, uint64_t moment);
