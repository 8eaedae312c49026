// Tells apart the versions of a mapped file that is overwritten in place, which share their path and inode. See
// symbols/file_version.h.
#pragma once

#include "base/table.h"
#include "process/tasks.h"

struct versioned_file {
    struct versioned_file_key {
        uint64_t path_hash, inode;
    } key;
    uint64_t version;     // the latest
    uint64_t change_time; // the file's ctime when that version was seen
};

// Zero it, and set `start_time`.
struct file_versions {
    uint64_t start_time; // of the recording, on CLOCK_REALTIME
    uint64_t last_fresh; // when a small file that was written since then was last mapped, on CLOCK_MONOTONIC; or 0
    TABLE(struct versioned_file) files;
};

// Sets the generation of a mapping of `path` to the file's version. Returns whether readers need that version, as they
// do for a file without a build id. Call it as soon as possible: a version that is overwritten before then is marked as
// missed, and gets no names. The change's time is on CLOCK_MONOTONIC, or 0 for a mapping from before the recording.
bool file_versions_identify(struct file_versions *versions, struct task_change *mapping, const char *path);

void file_versions_free(struct file_versions *versions);
