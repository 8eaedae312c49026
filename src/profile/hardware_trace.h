// What a profile knows of the hardware traces among its inputs. Times are in nanoseconds.
#pragma once

#include "base/table.h"
#include "base/vector.h"

// Why the trace could not be followed for a while.
enum gap_cause {
    GAP_OVERFLOW,  // the processor dropped packets
    GAP_LOST_DATA, // the buffer filled
    GAP_DAMAGE,    // bytes that are no packet
    GAP_MISMATCH,  // packets that the code cannot have made
    GAP_NO_CODE,   // its bytes are not to be had
    GAP_CAUSE_COUNT
};

// The calls of one function that took about equally long.
struct duration_class {
    struct duration_key {
        uint32_t function, rank; // a longer duration never has a lower rank
    } key;
    uint64_t count, sum, least, most;
};

struct called_function {
    uint32_t name;
    uint64_t calls;
};

struct packet_count {
    const char *name;
    uint64_t count;
};

struct hardware_trace {
    bool is_exact; // the profile's samples stand for single instructions
    uint64_t size, instructions;
    uint64_t traced_time, gap_time, untraced_time;
    uint64_t gaps[GAP_CAUSE_COUNT];
    const char *clock;         // the finest kind of timing packet, or NULL
    uint64_t resolution;       // the mean time between those
    index_vector needed_files; // the paths of code that ran, and whose bytes were not found
    // Only if asked for.
    TABLE(struct packet_count) packets;
    TABLE(struct called_function) functions;
    TABLE(struct duration_class) durations; // of finished calls. `function` is a name
};

static inline void duration_class_add(struct duration_class *sum, const struct duration_class *more)
{
    sum->least = sum->count ? MIN(sum->least, more->least) : more->least;
    sum->most = MAX(sum->most, more->most);
    sum->count += more->count;
    sum->sum += more->sum;
}

static inline void hardware_trace_free(struct hardware_trace *trace)
{
    vector_free(&trace->needed_files);
    table_free(&trace->packets);
    table_free(&trace->functions);
    table_free(&trace->durations);
}
