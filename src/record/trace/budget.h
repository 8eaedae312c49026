// Decides when the probes of --trace stall the program: when they take too large a share of a thread's or a process's
// CPU time for too long. Wall time would not do, as a thread on a busy machine gets only a part of it.
#pragma once

#include "base/table.h"

// A zeroed one is ready, once `percent` is set.
struct probe_budget {
    uint64_t percent;
    TABLE(struct probed_task) tasks; // that have hit a probe in this interval or the last
};

// The worst stall in an interval.
struct stall {
    double share;  // of the task's CPU time that went to probes; 0 if nothing stalls
    double excess; // the share of the probes' cost that must go
    uint64_t cost; // the nanoseconds that probes have taken since it began
};

// Counts the nanoseconds that a hit has cost a thread.
void probe_budget_charge(struct probe_budget *budget, uint32_t pid, uint32_t tid, uint64_t cost);

// Ends an interval of so many nanoseconds.
struct stall probe_budget_check(struct probe_budget *budget, uint64_t interval);

void probe_budget_free(struct probe_budget *budget);
