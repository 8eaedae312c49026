// Reads the stack of a perf.data's sample: callchains with their contexts, deferred chains, branch records, stack
// copies, and what perflame's recorder adds.
#pragma once

#include "formats/perf/recording.h"
#include "unwind/sample.h"

// One thread's state. Set the first two members, and leave the rest zeroed.
struct perf_stack_reader {
    const struct recording *recording;
    bool ignores_joins; // that the recording holds
    // The last sample's architecture, and what decided it.
    const struct perf_event *event;
    uint64_t register_abi;
    const struct architecture *architecture;
};

// Fills in `sample`, which then borrows from the record and the recording. `moment` is from recording_moment().
void perf_stack_read(struct perf_stack_reader *reader, const struct perf_sample *source, uint64_t moment,
                     struct stack_sample *sample);
