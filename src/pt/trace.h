// The Intel PT data in a recording, and the records that it cannot be read without.
#pragma once

#include "formats/perf/recording.h"
#include "pt/clock.h"

// What lies between a piece of trace and the next.
enum joint {
    JOINT_SEAMLESS,
    JOINT_LOSS,     // the buffer was full
    JOINT_SNAPSHOT, // what nobody asked to keep
    JOINT_END,
};

struct piece {
    uint64_t offset; // in its stream
    struct bytes bytes;
    uint64_t reference; // the TSC when perf saved it
    const struct file *file;
    enum joint joint;
};

// A thread's turn on a CPU.
struct turn {
    uint64_t after;      // the end of the turn before
    uint64_t start, end; // UINT64_MAX if it was not seen to end
    uint32_t pid, tid;
};

// What one buffer held.
struct stream {
    struct stream_key {
        uint32_t cpu, tid; // one of them is NONE
    } key;
    VECTOR(struct piece) pieces;
    VECTOR(struct turn) turns; // at least one
};

// The kernel changed its own code.
struct poke {
    uint64_t time, address;
    uint32_t old_code, new_code; // in `poked_code`
};

struct pt_trace {
    const struct recording *recording;
    uint32_t event; // in the header
    struct clock_rates rates;
    bool has_times; // that can be told in the recording's clock
    bool is_snapshot, compresses_returns, has_branches;
    bool lacks_switches; // a CPU's buffer does not say which thread ran
    uint64_t size;
    uint64_t losses;
    TABLE(struct stream) streams;
    VECTOR(struct poke) pokes; // by time
    struct string_table poked_code;
};

// Fails if the recording has no Intel PT data. Free the trace even then. The recording must outlive it.
bool pt_trace_read(struct pt_trace *trace, struct recording *recording);
void pt_trace_free(struct pt_trace *trace);

// The turn in which code that ran at this time must have run.
static inline size_t turn_at(const struct stream *stream, uint64_t time)
{
    return MAX(count_up_to(stream->turns.items, stream->turns.count, sizeof(struct turn), time), 1) - 1;
}

// The time at which to ask the recording's tasks. Without one, their last state has to serve.
static inline uint64_t pt_moment(const struct pt_trace *trace, uint64_t time)
{
    return time && trace->recording->ordered_by_time ? time : UINT64_MAX;
}
