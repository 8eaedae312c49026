// Decodes the records that say what is mapped where and what threads are called.
#pragma once

#include "base/byte_buffer.h"
#include "formats/perf/header.h"
#include "process/tasks.h"

// Decodes a record, and interns its path or name in `strings`. `change->time` is the record's timestamp, or 0. Returns
// false for a record of another kind, one that is too short, and one that changes nothing about code.
bool task_change_read(const struct perf_header *header, const struct record *record, struct string_table *strings,
                      struct task_change *change);

// Appends an MMAP2 record of this machine's, with a block after its path that gives the file's version, as
// symbols/file_version.h describes it. perf passes over the block, and task_change_read() takes it as the generation.
void put_versioned_mapping(byte_buffer *buffer, const struct perf_header *header, const struct record *record,
                           uint64_t version);

// For qsort(): by time, then by position.
int compare_task_changes(const void *a, const void *b);
