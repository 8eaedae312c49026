// Measures what a probe costs on this machine, by probing functions of our own.
#pragma once

#include "record/trace/probe_set.h"

// In nanoseconds of CPU time for each hit.
struct probe_cost {
    uint64_t emulated, stepped;
};

// Takes a few milliseconds. Returns 0, or the errno with which the kernel has refused a probe.
int probe_cost_measure(struct probe_cost *cost, struct probe_set *set);
