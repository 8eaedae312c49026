// From a CTF trace that perf or we wrote back to a perf.data, so that one reader names and follows both.
//
//   babeltrace.c      gets at the events
//   decode_classes.c  turns their classes into the recording's events and tracepoint formats
//   decode.c          turns each into a record
//   decode_tasks.c    does so for mappings and threads
#pragma once

#include "base/error.h"
#include "base/file.h"

struct ctf_findings {
    uint64_t event_count;
    bool is_ours;
    bool has_maps;         // or else no address can be named
    bool has_user_samples; // with a callchain, and of those:
    bool has_user_frames;
    struct error damage; // empty, or why events may be missing
};

bool is_ctf_metadata(struct bytes content);

// `symfs` may be NULL. The error does not name the trace.
bool ctf_read(const char *folder, const char *symfs, struct file *perf_data, struct ctf_findings *findings,
              struct error *error);
