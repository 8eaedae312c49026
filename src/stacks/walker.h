// From a sample to the sites of its stack, by whichever means it was recorded.
#pragma once

#include "perfdata/recording.h"
#include "profile/profile.h"
#include "stacks/sites.h"

// A frame that was unwound from a copy of the stack.
struct unwound_frame {
    uint64_t address;       // within the instruction: the program counter, or the return address less one
    uint64_t stack_pointer; // 0 when unknown
};

struct chain_entry {
    uint64_t address;
    uint32_t site;
};

// One thread's state, and its last result.
struct walker {
    const struct recording *recording;
    struct site_finder finder;
    bool ignores_joins; // that the recorder stored
    bool checks_leaves; // sets `misses_caller`, which takes the binaries' CFI
    bool keeps_addresses;
    struct address_space previous_space;
    VECTOR(struct chain_entry) previous_chain;

    index_vector sites;                   // leaf first
    VECTOR(struct unwound_frame) unwound; // for the last of those
    number_vector addresses;              // if kept: those at which the sites were looked up
    size_t kernel_depth;                  // how many of the sites are the kernel's
    // Only names can show that a chain of frame pointers is complete, so until then it counts as broken.
    enum stack_end end;
    bool misses_caller;
};

void walker_init(struct walker *walker, const struct recording *recording, struct catalog *catalog);
void walker_free(struct walker *walker);

// `moment` is from recording_moment().
void walk_sample(struct walker *walker, const struct perf_sample *sample, uint64_t moment);
