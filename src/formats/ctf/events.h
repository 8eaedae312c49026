// What the steps of writing share.
#pragma once

#include "formats/ctf/trace.h"
#include "formats/perf/load/session.h"

// Event classes are numbered as the recording's events, and these follow.
enum side_class {
    CLASS_COMM,
    CLASS_EXIT,
    CLASS_FORK,
    CLASS_MMAP,
    CLASS_MMAP2,
    CLASS_KSYMBOL,
    CLASS_SWITCH,
    SIDE_CLASS_COUNT
};

// Where an event's fields lie in a spool.
struct spooled_event {
    uint64_t time, position; // of its record
    uint64_t offset;
    uint32_t size, class;
    uint16_t cpu, spool;
};

typedef VECTOR(struct spooled_event) spooled_events;

// Adds the events, and gives one spool for each job. Returns 0 or an errno.
int encode_events(struct session *source, spooled_events *events, struct file *spools);

bool write_streams(const struct ctf_trace *trace, spooled_events *events, const struct file *spools,
                   struct error *error);

// `source` is a struct session.
void write_metadata(FILE *stream, void *source);

bool write_symbol_files(struct ctf_trace *trace, struct session *source, struct error *error);

// Which of a sample's fields its event has, as PERF_SAMPLE_ bits. A tracepoint has those that perf would write.
uint64_t written_fields(const struct perf_event *event);

// Whether a sample's stack comes with a verdict on its end, rather than from frame pointers.
bool has_unwound_stacks(const struct perf_event *event);

// perf widens every number of a tracepoint to 32 or 64 bits.
static inline bool is_written_wide(const struct trace_field *field)
{
    return field->item_size == 8 || field->is_address;
}
