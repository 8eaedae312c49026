// What the steps of reading share.
#pragma once

#include "base/string_table.h"
#include "formats/ctf/babeltrace.h"
#include "formats/ctf/bare_maps.h"
#include "formats/ctf/layout.h"
#include "formats/ctf/read.h"
#include "formats/perf/writer.h"

// The fields that mean something to us. decode_classes.c has their names.
// clang-format off
enum known_field {
    PERF_IP, PERF_TID, PERF_PID, PERF_CPU, PERF_PERIOD, PERF_CALLCHAIN, PERF_KERNEL_DEPTH, PERF_STACK_END, PERF_CPUMODE,
    COMMON_TYPE, PID, TID, PARENT_PID, PARENT_TID, TIME, COMM, IS_EXEC, START, FILENAME, ADDRESS, LENGTH, OFFSET, INODE,
    GENERATION, BUILD_ID, IS_INHERITED, IS_OUT, IS_PREEMPTED, OTHER_PID, OTHER_TID, PREVIOUS_COMM, PREVIOUS_PID,
    NEXT_COMM, NEXT_PID, KNOWN_FIELD_COUNT
};
// clang-format on

struct decoded_class {
    uint32_t record;                    // its type, or 0 for events that are passed over
    uint32_t event;                     // of a sample; else 0
    uint32_t places[KNOWN_FIELD_COUNT]; // among the class's fields, or NONE
    VECTOR(struct raw_field {
        uint32_t place;
        uint8_t kind;
    }) raw_fields; // of a tracepoint: eight bytes for each
};

struct mentioned_name {
    uint64_t time;
    uint32_t tid, name;
};

struct mentioned_thread {
    uint32_t tid, pid;
    uint32_t name; // its last
    bool has_run;
};

struct join_entry {
    uint64_t address, caller;
};

struct decoder {
    int descriptor;
    const char *symfs;
    uint64_t most_events;
    struct ctf_findings *findings;
    struct perf_writer writer;
    VECTOR(struct written_event) events;
    VECTOR(struct decoded_class) classes;
    struct string_table strings;
    uint32_t side_event; // whose id the records that are no samples carry: one that has CPUs, if any has
    bool has_begun, has_names, is_32_bit;

    // The event at hand.
    const struct ctf_event *event;
    const struct decoded_class *class;

    number_vector chain;
    TABLE(struct join_entry) joins; // the outer frames of stacks that no record can hold
    bare_maps bare_maps;
    VECTOR(struct mentioned_name) names;
    TABLE(struct mentioned_thread) threads;
};

static inline bool has_field(const struct decoder *decoder, enum known_field field)
{
    return decoder->class->places[field] != NONE;
}

static inline uint64_t number_or(const struct decoder *decoder, enum known_field field, uint64_t otherwise)
{
    return has_field(decoder, field) ? decoder->event->values[decoder->class->places[field]].number : otherwise;
}

static inline uint32_t id_in(const struct decoder *decoder, enum known_field field)
{
    return (uint32_t)number_or(decoder, field, NONE);
}

static inline const char *text_in(const struct decoder *decoder, enum known_field field)
{
    return has_field(decoder, field) ? decoder->event->values[decoder->class->places[field]].text : "";
}

// These two are a struct ctf_visitor's.
bool decode_classes(void *context, const struct ctf_description *description, struct error *error);
bool decode_event(void *context, const struct ctf_event *event);

// Ends a record that is no sample.
void end_side_record(struct decoder *decoder, size_t start, uint32_t pid, uint32_t tid, uint64_t time, uint32_t cpu);

void decode_task_event(struct decoder *decoder, uint32_t cpu);

// Learns threads' names from a tracepoint's fields, for a trace that has no other.
void note_names(struct decoder *decoder);

// Adds what had to wait for the last event.
void finish_tasks(struct decoder *decoder);

// Returns 0 or an errno, and frees the decoder.
int finish_decoding(struct decoder *decoder);
