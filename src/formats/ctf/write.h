// From a perf.data's records to a CTF trace, as Trace Compass reads them.
//
//   encode.c        turns records into events, on all cores and in any order
//   streams.c       sorts those into a stream for each CPU
//   metadata.c      describes them
//   symbol_files.c  adds the kernel's and the JIT compilers' names
#pragma once

#include "formats/ctf/trace.h"
#include "unwind/join.h"

// A recording whose samples have been walked once.
struct ctf_source {
    struct recording *recording; // ordered by time
    struct module_map *module_map;
    const bool *profiled;      // by event: it is to make Trace Compass's flame graph
    const struct links *links; // settled; NULL for no joining
    // The number that `links` has for a site, or NONE.
    uint32_t (*number_of)(const void *context, const struct location *location);
    // Asked of samples and switches.
    bool (*is_wanted)(const void *context, const struct perf_sample *sample);
    const void *context;
    uint64_t wall_end; // of the recording, in nanoseconds since 1970; or 0
    unsigned jobs;
    const struct progress *progress;
};

bool ctf_write(struct ctf_trace *trace, const struct ctf_source *source, struct error *error);
