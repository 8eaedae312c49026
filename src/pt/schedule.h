// Reconstructs the CPU schedule, that is, which thread ran when on each CPU. A per-CPU stream mixes threads, and its
// packets do not tell them apart.
#pragma once

#include "formats/perf/recording.h"
#include "pt/stream.h"

struct thread_switch {
    uint64_t time;
    uint32_t cpu, pid, tid; // `pid` is NONE if the record does not give it
    bool is_out;
};

typedef VECTOR(struct thread_switch) switch_vector;

// Appends the switches that a switch record, an ITRACE_START or a sample of sched:sched_switch reports. Ignores other
// records.
void schedule_scan(switch_vector *switches, const struct perf_header *header, const struct record *record);

// Sorts the switches and turns them into the time slices of the streams. Each stream must start with one slice, for the
// thread that perf names, and keeps it if it has no switches. Returns false if some CPU's stream has none.
bool schedule_assign(stream_table *streams, switch_vector *switches);
