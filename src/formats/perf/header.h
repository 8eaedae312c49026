// What a recording says about itself: its events and the machine it was made on. A file has this around its records;
// in pipe mode it arrives among them.
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "base/vector.h"
#include "formats/perf/event.h"
#include "formats/perf/job_files.h"
#include "formats/perf/probe_hits.h"
#include "formats/perf/runtime_frames.h"
#include "formats/perf/tracepoints.h"
#include "formats/perf/unsampled.h"
#include "formats/perf/unwound.h"
#include "object/build_id.h"
#include "unwind/join.h"

enum { MAX_EVENTS = 65535 };

// One record of a perf.data. Its body is borrowed from the file or from a buffer.
struct record {
    uint32_t type;
    uint16_t misc;
    struct cursor body;
    uint64_t position; // ascends within a file, and is unique within the recording
};

struct event_id {
    uint64_t id;
    uint32_t event;
};

struct recorded_build_id {
    const char *path;
    struct build_id id;
};

struct perf_header {
    bool swap, is_pipe;
    bool unfinished; // the recorder never came back to write the data's size and the features
    bool cut_short;
    bool is_folder_head, is_counts_only;
    bool was_interrupted; // by Ctrl-C, another signal to end, or a crash
    bool has_crashed;
    bool follows_threads; // rather than whole CPUs
    struct bytes records;

    VECTOR(struct perf_event) events;
    TABLE(struct event_id) ids;
    VECTOR(struct recorded_build_id) build_ids;

    // NULL or 0 when not recorded.
    const char *host, *kernel_release, *architecture;
    const char *command;        // in the form that may be shared
    string_vector command_line; // the recorder's, whole, so it may hold secrets
    uint32_t lbr_depth;
    uint64_t wall_clock, wall_clock_reference; // one moment, in nanoseconds since 1970 and in the samples' clock
    struct tracepoints tracepoints;
    join_table joins;
    unsampled_vector unsampled;
    job_files_vector job_files;
    struct runtime_frames runtime_frames;
    struct probe_hits probe_hits;

    struct arena arena;
};

bool is_perf_data(struct bytes bytes);

// Reads the header of a file that is_perf_data(), which must outlive it. Fails if the header or the list of events is
// damaged; the error does not name the file. Free the header in either case.
bool perf_header_read(struct perf_header *header, struct bytes file, struct error *error);

// Adds an event of this machine's, with the ids that its records carry.
void perf_header_add_event(struct perf_header *header, const struct perf_event_attr *attribute,
                           const number_vector *ids);

// Takes in a record that describes the recording, and ignores any other.
void perf_header_absorb(struct perf_header *header, const struct record *record);

// Returns the number of the event that has this id, or NONE.
static inline uint32_t perf_header_event_of(const struct perf_header *header, uint64_t id)
{
    uint32_t entry = table_find(&header->ids, &id);
    return entry == NONE ? NONE : header->ids.items[entry].event;
}

// Returns an event's tracepoint, or NULL unless it is one whose format was recorded.
const struct tracepoint *perf_header_tracepoint(const struct perf_header *header, uint32_t event);

void perf_header_free(struct perf_header *header);

// Reads one feature section. An unknown or damaged one is skipped.
void perf_header_read_feature(struct perf_header *header, uint64_t feature, struct cursor section);

// Reads the body of one build id record.
void perf_header_read_build_id(struct perf_header *header, uint16_t misc, struct cursor body);

// Copies a field, up to its first zero, into the header's arena.
const char *perf_header_copy_string(struct perf_header *header, struct cursor field);
