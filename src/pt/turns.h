// Which thread ran when on each CPU, for the buffers that mix them.
#pragma once

#include "pt/trace.h"

struct thread_switch {
    uint64_t time, order;
    uint32_t cpu, pid, tid;
    bool is_out;
};

typedef VECTOR(struct thread_switch) switch_vector;

// Takes switch records, ITRACE_START and samples of sched:sched_switch, and ignores any other.
void scan_switch(switch_vector *switches, const struct perf_header *header, const struct record *record);

// Each stream comes with one turn, of the thread that perf names for it, which stays if there are no switches.
void assign_turns(struct pt_trace *trace, switch_vector *switches);
