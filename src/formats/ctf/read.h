// Converts a CTF trace that perf or perflame wrote back into a perf.data, so that one reader serves both formats.
// libbabeltrace2 trusts its input, so the conversion runs in a subprocess with limits on time and memory.
#pragma once

#include "base/file.h"
#include "base/progress.h"
#include "formats/ctf/decoder.h"

// Returns whether `content` is the file `metadata` of a CTF trace, as text or in packets.
bool is_ctf_metadata(struct bytes content);

// Converts the trace in `folder` to a temporary file, which the caller closes. A damaged trace is converted as far as
// it can be read, and `findings` says so. `symfs` may be NULL. The error's message does not name the trace.
bool ctf_read(const char *folder, const char *symfs, const struct progress *progress, struct file *perf_data,
              struct ctf_findings *findings, struct error *error);

// The conversion's job, which main() runs in the subprocess. `symfs` may be NULL.
#define CTF_READ_JOB "read-ctf"
void ctf_run_conversion(const char *folder, const char *symfs);
