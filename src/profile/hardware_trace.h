// Facts about the hardware traces among a profile's inputs: their size, their timing, and their gaps. Times are in
// nanoseconds.
#pragma once

#include "base/table.h"

// Why the trace could not be followed for a while.
enum gap_cause {
    GAP_OVERFLOW,  // the processor dropped packets
    GAP_LOST_DATA, // the buffer filled
    GAP_DAMAGE,    // bytes that are no packet
    GAP_MISMATCH,  // packets that the code cannot have made
    GAP_NO_CODE,   // the bytes of the code were not found
    GAP_CAUSE_COUNT
};

struct packet_count {
    const char *name;
    uint64_t count;
};

// A zeroed one describes a profile without traces.
struct hardware_trace {
    bool is_exact; // the profile's samples stand for single instructions
    uint64_t size, instructions;
    uint64_t traced_time, gap_time, untraced_time;
    uint64_t gaps[GAP_CAUSE_COUNT];
    const char *clock;                  // the finest kind of timing packet, or NULL
    uint64_t resolution;                // the mean time between timing packets
    index_vector needed_files;          // the paths, as strings of the profile, of code that ran but was not found
    TABLE(struct packet_count) packets; // counted only for a diagnosis
};

static inline void hardware_trace_free(struct hardware_trace *trace)
{
    vector_free(&trace->needed_files);
    table_free(&trace->packets);
}
