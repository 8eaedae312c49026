// Getting at a recording's records, which may be spread over several files and compressed. One serial walk finds where
// they lie; after it, any number of threads can take them in chunks.
#pragma once

#include "base/byte_buffer.h"
#include "base/file.h"
#include "base/progress.h"
#include "formats/perf/header.h"

// Whole records, one after the other.
struct chunk {
    struct cursor records;
    uint64_t position;
    const struct file *file; // NULL if they were decompressed
};

struct record_source {
    bool swap;
    VECTOR(struct record_part) parts; // one per file
    VECTOR(struct chunk_place) chunks;
    uint64_t total_size;
    uint64_t damaged_size; // of what was skipped between whole records
    bool ends_in_record;
    struct chunk torn_trace; // the AUXTRACE record in which a file ends, with what there is of its payload
};

// `records` lies within `file`, which must outlive the source.
void record_source_add(struct record_source *source, const struct file *file, struct bytes records);

// `payload` is what follows an AUXTRACE or tracing data record.
typedef void record_visitor(void *context, const struct record *record, struct bytes payload);

// Visits the records in order and one at a time, though not all on the caller's thread.
void record_source_walk(struct record_source *source, record_visitor *visit, void *context, unsigned jobs,
                        const struct progress *progress);

// Taking each index below `chunks.count` once, in any order, gives each record once. A chunk lasts until the buffer's
// next use.
struct chunk record_source_take(struct record_source *source, size_t index, byte_buffer *buffer);

// Makes the chunks available once more.
void record_source_rewind(struct record_source *source);

bool chunk_next_record(struct chunk *chunk, struct record *record);

void record_source_free(struct record_source *source);
