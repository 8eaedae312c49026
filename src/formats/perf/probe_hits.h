// The records of --trace: one names a traced function, and another holds a run of its probes' hits. They are event
// updates of kinds of our own, which perf passes over. docs/calls.md has the layout.
#pragma once

#include "base/arena.h"
#include "base/byte_buffer.h"
#include "base/table.h"

// "TRF" and "TRH", and each record's version.
enum { EVENT_UPDATE_PROBED_FUNCTION = 0x54524601, EVENT_UPDATE_PROBE_HITS = 0x54524801 };

// These numbers are stored.
enum hit_kind {
    HIT_ENTRY,
    HIT_EXIT,
    HIT_RETURN, // A caller goes on after a call with this frame, or has come there in another way.
    HIT_CATCH,  // An exception or a longjmp has left the thread's calls up to this frame.
    // The rest are not a thread's.
    HIT_LOSS,       // `frame` hits were lost.
    HIT_STOP,       // The function's probes were removed for their cost.
    HIT_LATE_START, // A process ran before it had its probes.
    // This is a thread's again. A caller goes on after a call that can only have been of this function.
    HIT_OWN_RETURN,
};

struct probe_hit {
    uint64_t time;
    uint64_t frame;     // where the call's return address lies; in Go, counted from the top of the goroutine's stack
    uint64_t goroutine; // or 0
    uint32_t pid, tid;
    uint32_t function;
    enum hit_kind kind;
    bool may_tail_call;  // of an entry: it stays open through a jump to another function, until a HIT_RETURN
    bool loops_to_entry; // of an entry: it may be the same call again
};

struct probed_function {
    uint32_t number;
    const char *name, *module;
};

// Appends the record. `event_id` is any of the file's ids, and `probe_cost` the nanoseconds that a cheap hit takes.
void probed_function_write(byte_buffer *records, uint64_t event_id, struct probed_function function,
                           uint64_t probe_cost);

typedef VECTOR(struct hit_run) hit_run_vector;

// Collects hits into runs that each fit a record. A zeroed writer is empty.
struct hit_writer {
    byte_buffer bytes;
    hit_run_vector runs;
    struct probe_hit last;
};

void hit_writer_add(struct hit_writer *writer, struct probe_hit hit);

// Appends the records, and empties the writer.
void hit_writer_flush(struct hit_writer *writer, byte_buffer *records, uint64_t event_id);
void hit_writer_free(struct hit_writer *writer);

// All that a recording has of those records. The hits stay encoded, in about 7 bytes each. A zeroed one is empty.
struct probe_hits {
    TABLE(struct probed_function) functions;
    uint64_t probe_cost;
    byte_buffer bytes;
    hit_run_vector runs;
    uint64_t first_time, last_time;
    struct arena arena;
};

// These take a record, from what follows its kind and id. A damaged one adds nothing.
void probe_hits_read_function(struct probe_hits *hits, struct cursor body);
void probe_hits_read_run(struct probe_hits *hits, struct cursor body);

// Takes the hits of a writer in place of a recording's own, and leaves the writer empty.
void probe_hits_adopt(struct probe_hits *hits, struct hit_writer *writer);

// Visits the hits in the order in which they happened to each thread and goroutine.
void probe_hits_visit(const struct probe_hits *hits, void (*visit)(void *context, const struct probe_hit *hit),
                      void *context);

void probe_hits_free(struct probe_hits *hits);
