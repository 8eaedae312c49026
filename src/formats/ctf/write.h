// Writes a perf.data's records as a CTF trace, as Trace Compass reads them.
//
//   encode.c        turns records into events, on all cores and in any order
//   streams.c       sorts those into a stream for each CPU
//   metadata.c      describes them
//   symbol_files.c  adds the names of the kernel, of JIT code and of runtime frames
#pragma once

#include "formats/ctf/trace.h"
#include "profile/profile.h"

// Fills an open trace, and sets its `is_written`. The trace holds the recording's own addresses and events, so the
// profile must have been loaded with `keeps_inputs` and `ignores_traces`. For a profile of any other input this does
// nothing. Fails if the recording lacks samples or times, or if a file cannot be written.
bool ctf_write(struct ctf_trace *trace, const struct profile *profile, struct error *error);
