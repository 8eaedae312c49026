// An upload batch is one recording, symbolized and summed into the rows that will be stored. It needs no binaries, so
// it can wait in a spool.
//
// It is a stored format, in the encoding of rows.h, and its magic and file suffix call it a parcel. "Counted" means
// preceded by its length. A batch is:
//
// - UPLOAD_BATCH_MAGIC, the day (16 bits) and the series;
// - the counted rows of frames and those of stacks, as two counted lists;
// - for each event: its id, digest, sample count, counted row of PROFILE_COLUMNS, and a counted list of blocks.
//
// A block is a number of rows, and counted SAMPLE_COLUMN_COUNT columns in ClickHouse's Native format.
#pragma once

#include "base/byte_buffer.h"
#include "base/error.h"
#include "profile/profile.h"

#define UPLOAD_BATCH_KIND "perflame parcel"
#define UPLOAD_BATCH_MAGIC UPLOAD_BATCH_KIND " version 1:\n"

enum { SAMPLE_COLUMN_COUNT = 10 };

// What a batch needs to know beside the profile.
struct upload_batch_source {
    uint64_t fingerprint; // of the input's bytes
    uint32_t written;     // the input's modification time, in seconds since 1970; it dates an undated profile
    string_vector labels; // each "KEY=VALUE"
    uint32_t resolution;  // of the samples' times, in seconds
    bool has_lines;       // the frames have files and lines
    bool only_shown;      // events that the profile does not show are left out
};

// Appends the batch of a profile to a buffer that the caller frees. The batch keeps no pointer into the profile or the
// source. The profile must be of one input, and have its timeline if that input has times.
void upload_batch_pack(byte_buffer *batch, const struct profile *profile, const struct upload_batch_source *source);

struct upload_batch_event {
    uint64_t id;     // the same for the same samples under the same labels
    uint64_t digest; // the same if they are also named the same
    uint64_t sample_count;
    struct bytes row, blocks; // its row for the table `profiles`, and its blocks for `samples`
};

struct upload_batch {
    uint16_t day;    // on which the recording ended, in UTC from 1970
    uint64_t series; // the hash of its labels
    struct bytes frame_rows, stack_rows;
    VECTOR(struct upload_batch_event) events;
};

// Parses a batch, which then points into the bytes. Returns false if they are damaged or of another version. The caller
// frees `events` with vector_free(), also after a failure.
bool upload_batch_read(struct upload_batch *batch, struct bytes bytes);
