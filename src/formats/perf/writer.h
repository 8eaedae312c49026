// Writes a perf.data file. After each flush, what is on the disk can be read. Nothing here returns an error: the caller
// checks `failure`.
#pragma once

#include "base/byte_buffer.h"
#include "formats/perf/header.h"
#include "object/build_id.h"

struct written_event {
    struct perf_event_attr attribute;
    const char *name;
    number_vector ids;
    bool joins_group; // of the event before it
};

struct perf_writer {
    int descriptor;
    int failure; // the errno of the write that failed; nothing is written after it
    uint64_t attributes_offset, attributes_size, data_offset, data_size;
    byte_buffer pending; // whole records; append to it
    byte_buffer packed;
    struct ZSTD_CCtx_s *compressor;
    byte_buffer features[FEATURE_COUNT]; // fill these before the end
};

// Writes the header and the events' attributes. The descriptor stays the caller's.
void perf_writer_begin(struct perf_writer *writer, int descriptor, const struct written_event *events, size_t count,
                       bool compress);

// Writes the pending records as one round, and empties `pending`.
void perf_writer_flush(struct perf_writer *writer);

// Writes the features and frees the writer. `failure` stays valid.
void perf_writer_finish(struct perf_writer *writer);

// Appends a record's header. Returns where the record starts, for perf_end_record(), which sets its size.
size_t perf_begin_record(byte_buffer *buffer, uint32_t type, uint16_t misc);
void perf_end_record(byte_buffer *buffer, size_t start);

// Appends a record that was read from memory, where its header precedes its body.
void perf_put_record(byte_buffer *buffer, const struct record *record);

// These append a string, and an entry of FEATURE_BUILD_ID, to a feature section.
void perf_put_counted_string(byte_buffer *feature, const char *string);

// Stores the command as it may be shared, which is decided while the files that it names still exist.
void put_shareable_command(struct perf_writer *writer, const char *command);

void perf_put_build_id(byte_buffer *feature, const char *path, const struct build_id *id, bool in_kernel);
