// What the steps of writing a CTF trace share. Events are first spooled to temporary files in any order, because a
// trace can be larger than memory.
#pragma once

#include "formats/ctf/trace.h"
#include "formats/perf/load/loader.h"

// Event classes are numbered as the recording's events, and these follow.
enum side_class {
    CLASS_COMM,
    CLASS_EXIT,
    CLASS_FORK,
    CLASS_MMAP,
    CLASS_MMAP2,
    CLASS_KSYMBOL,
    CLASS_SWITCH,
    CLASS_RUNTIME_FRAME,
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

// A runtime frame that is in one of a process's samples.
struct frame_use {
    uint32_t pid, number;
};

typedef VECTOR(struct frame_use) frame_uses;

// Encodes all records, appends their events and the runtime frames that those use, and opens a spool for each job,
// which the caller closes. Returns 0 or an errno.
int ctf_encode_events(struct perf_loader *source, spooled_events *events, frame_uses *uses, struct file *spools);

// Sorts the events, and writes a stream file for each CPU. Fails if a file cannot be written.
bool ctf_write_streams(const struct ctf_trace *trace, spooled_events *events, const struct file *spools,
                       struct error *error);

// Writes the trace's description. `source` is a struct perf_loader.
void ctf_write_metadata(FILE *stream, void *source);

// Writes kallsyms and each process's map into the trace, and counts them there. It sorts `uses`, which may have
// repeats. Fails if a file cannot be written.
bool ctf_write_symbol_files(struct ctf_trace *trace, struct perf_loader *source, frame_uses *uses, struct error *error);

// Returns the fields that an event's samples have in the trace, as PERF_SAMPLE_ bits. A tracepoint has those that perf
// would write.
uint64_t ctf_written_fields(const struct perf_event *event);

// Whether an event's stacks are unwound, so that it is known how they end. Those from frame pointers are not.
bool ctf_has_unwound_stacks(const struct perf_event *event);

// perf widens every number of a tracepoint to 32 or 64 bits.
static inline bool ctf_is_wide(const struct trace_field *field)
{
    return field->item_size == 8 || field->is_address;
}
