// Finds a recording's records, which may be spread over several files and compressed. One serial walk finds where they
// lie; after it, any number of threads can take them in chunks.
#pragma once

#include "base/byte_buffer.h"
#include "base/file.h"
#include "base/progress.h"
#include "formats/perf/header.h"

// A run of whole records.
struct chunk {
    struct cursor records;
    uint64_t position;
    const struct file *file; // NULL if they were decompressed
};

// Set `swap`, and leave the rest zeroed. The walk sets the last three members.
struct record_source {
    bool swap;
    VECTOR(struct record_part) parts; // one per file
    VECTOR(struct chunk_place) chunks;
    uint64_t total_size;
    uint64_t damaged_size; // of what was skipped between whole records
    bool ends_in_record;
    struct chunk torn_trace; // the AUXTRACE record in which a file ends, with what there is of its payload
};

// Adds the records of one file. They lie within `file`, which must outlive the source.
void record_source_add(struct record_source *source, const struct file *file, struct bytes records);

// `payload` is what follows an AUXTRACE or tracing data record.
typedef void record_visitor(void *context, const struct record *record, struct bytes payload);

// Visits the records in order and one at a time, though not all on the caller's thread. It skips damaged bytes.
void record_source_walk(struct record_source *source, record_visitor *visit, void *context, unsigned jobs,
                        const struct progress *progress);

// `index` counts the chunks, and `job` is below the number of jobs. The chunk's memory lasts until the call returns.
typedef void chunk_visitor(void *context, struct chunk chunk, size_t index, unsigned job);

// Visits every record once more after the walk, in chunks, on several threads. With one job the chunks come in order.
void record_source_for_each_chunk(struct record_source *source, unsigned jobs, const struct progress *progress,
                                  const char *stage, chunk_visitor *visit, void *context);

// Takes the next record off a chunk, whose memory it borrows. Returns false at the end.
bool chunk_next_record(struct chunk *chunk, struct record *record);

void record_source_free(struct record_source *source);
