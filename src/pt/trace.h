// Reads the Intel PT data of a recording, with the records that decoding needs: clock rates, context switches, losses,
// and the kernel's changes to its own code.
#pragma once

#include "formats/perf/recording.h"
#include "pt/clock.h"
#include "pt/stream.h"

// A change that the kernel made to its own code.
struct text_poke {
    uint64_t time, address;
    uint32_t old_code, new_code; // in `poked_code`
};

struct pt_trace {
    const struct recording *recording;
    uint32_t event; // an index in the header's events, or NONE
    struct clock_rates rates;
    bool has_times; // its timestamps can be converted to the recording's clock
    bool is_snapshot, compresses_returns, has_branches;
    bool lacks_switches; // a CPU's buffer does not say which thread ran
    uint64_t size;       // in bytes
    uint64_t losses;     // how often a buffer was full
    stream_table streams;
    VECTOR(struct text_poke) pokes; // by time
    struct string_table poked_code;
};

// Returns false if the recording has no Intel PT data. Free the trace even then. The recording must outlive it.
bool pt_trace_read(struct pt_trace *trace, struct recording *recording);
void pt_trace_free(struct pt_trace *trace);

// Returns the time at which to look up the recording's tasks. Without usable times it selects their last state.
static inline uint64_t pt_moment(const struct pt_trace *trace, uint64_t time)
{
    return time && trace->recording->ordered_by_time ? time : UINT64_MAX;
}
