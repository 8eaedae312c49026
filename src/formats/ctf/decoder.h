// Turns the events of a CTF trace into the records of a perf.data.
//
//   decode_classes.c  turns event classes into the recording's events and tracepoint formats
//   decode.c          turns samples, runtime frames and context switches into records
//   decode_tasks.c    turns mappings and thread changes into records
#pragma once

#include "base/string_table.h"
#include "formats/ctf/babeltrace.h"
#include "formats/ctf/bare_maps.h"
#include "formats/ctf/layout.h"
#include "formats/perf/writer.h"

// What the decoder learned about a trace, for the reader's warnings.
struct ctf_findings {
    uint64_t event_count;
    bool is_ours;          // perflame wrote the trace, and not perf
    bool has_maps;         // without mappings no address can be named
    bool has_user_samples; // some sample in user mode has a callchain field
    bool has_user_frames;  // and not all of those callchains are empty
    struct error damage;   // why events may be missing; the message is empty if none are
};

// The event fields that the decoder uses. decode_classes.c has their names.
// clang-format off
enum known_field {
    PERF_IP, PERF_TID, PERF_PID, PERF_CPU, PERF_PERIOD, PERF_CALLCHAIN, PERF_KERNEL_DEPTH, PERF_STACK_END, PERF_CPUMODE,
    COMMON_TYPE, PID, TID, PARENT_PID, PARENT_TID, TIME, COMM, IS_EXEC, START, FILENAME, ADDRESS, LENGTH, OFFSET, INODE,
    GENERATION, BUILD_ID, IS_INHERITED, IS_OUT, IS_PREEMPTED, OTHER_PID, OTHER_TID, PREVIOUS_COMM, PREVIOUS_PID,
    NEXT_COMM, NEXT_PID, NAME, RUNTIME, PLUMBING, LINE, FLAGS, KNOWN_FIELD_COUNT
};
// clang-format on

struct decoded_class {
    uint32_t record;                    // the record type, or 0 if such events are ignored
    uint32_t event;                     // the index of a sample's event; otherwise 0
    uint32_t places[KNOWN_FIELD_COUNT]; // each known field's index in the class, or NONE
    VECTOR(struct raw_field {
        uint32_t place;
        uint8_t kind;
    }) raw_fields; // a tracepoint's own fields, each of which takes eight bytes of raw data
};

// A thread's name as a tracepoint's fields give it, from `time` on.
struct mentioned_name {
    uint64_t time;
    uint32_t tid, name;
};

struct mentioned_thread {
    uint32_t tid, pid;
    uint32_t name; // the latest
    bool has_run;
};

struct join_entry {
    uint64_t address, caller;
};

// The caller sets the first four members and zeroes the rest.
struct ctf_decoder {
    int descriptor; // receives the perf.data
    const char *symfs;
    uint64_t most_events; // decoding stops after this many
    struct ctf_findings *findings;
    struct perf_writer writer;
    VECTOR(struct written_event) events;
    VECTOR(struct decoded_class) classes;
    struct string_table strings;
    uint32_t side_event; // the event whose id side-band records carry; one with CPUs is preferred
    bool has_begun, has_names, is_32_bit;

    // The event that is being decoded.
    const struct ctf_event *event;
    const struct decoded_class *class;

    number_vector chain;
    TABLE(struct join_entry) joins; // the outer frames of stacks that are too deep for one record
    bare_maps bare_maps;
    VECTOR(struct mentioned_name) names;
    TABLE(struct mentioned_thread) threads;
};

static inline bool has_field(const struct ctf_decoder *decoder, enum known_field field)
{
    return decoder->class->places[field] != NONE;
}

static inline uint64_t number_or(const struct ctf_decoder *decoder, enum known_field field, uint64_t otherwise)
{
    return has_field(decoder, field) ? decoder->event->values[decoder->class->places[field]].number : otherwise;
}

static inline uint32_t id_in(const struct ctf_decoder *decoder, enum known_field field)
{
    return (uint32_t)number_or(decoder, field, NONE);
}

static inline const char *text_in(const struct ctf_decoder *decoder, enum known_field field)
{
    return has_field(decoder, field) ? decoder->event->values[decoder->class->places[field]].text : "";
}

// The callbacks of a struct ctf_visitor whose context is a decoder. The first fails if the trace is not from perf or
// perflame, or has no samples.
bool ctf_decode_classes(void *context, const struct ctf_description *description, struct error *error);
bool ctf_decode_event(void *context, const struct ctf_event *event);

// Ends a side-band record, which began at `start`, with its sample id.
void end_side_record(struct ctf_decoder *decoder, size_t start, uint32_t pid, uint32_t tid, uint64_t time,
                     uint32_t cpu);

// Decodes the current event as a mapping, a kernel symbol, a thread name, a fork or an exit.
void decode_task_event(struct ctf_decoder *decoder, uint32_t cpu);

// Takes thread names from the current tracepoint's fields. It is for traces without perf_comm events.
void note_names(struct ctf_decoder *decoder);

// Writes the mappings and thread names that are known only after the last event.
void finish_tasks(struct ctf_decoder *decoder);

// Completes the perf.data and frees the decoder. Returns 0, or the errno of a failed write.
int ctf_decode_finish(struct ctf_decoder *decoder);
