// Gives each version of a mapped file that has no build id an identity of its own. See symbols/file_version.h.
#pragma once

#include "base/table.h"
#include "formats/perf/header.h"

struct versioned_file {
    struct versioned_file_key {
        uint64_t path_hash, inode;
    } key;
    uint64_t generation;  // as written into the records of the latest version
    uint64_t change_time; // the file's ctime when that version was seen
};

// A zeroed one is ready.
struct file_versions {
    TABLE(struct versioned_file) files;
};

// Writes the version into an MMAP2 record, whose body must be writable. Ignores all other records, and mappings that
// have a build id or no file. Call it before anything else reads the record, and as soon as possible: a version that is
// overwritten before then is marked as missed, and gets no names. The record's time must be CLOCK_MONOTONIC, or 0 for a
// mapping that existed before the recording.
void file_versions_stamp(struct file_versions *versions, const struct perf_header *header, const struct record *record);

void file_versions_free(struct file_versions *versions);
