// Finds the intervals that threads spent off the CPU, and the samples that show where they left it.
#pragma once

#include "formats/perf/sample.h"
#include "process/tasks.h"

struct off_cpu_interval {
    uint64_t position; // of the sample that has its stack, or NO_SAMPLE
    uint64_t start, duration;
    uint32_t pid, tid;
    bool preempted;
};

#define NO_SAMPLE UINT64_MAX

struct switch_event {
    uint64_t time, position;
    uint32_t pid, tid;
    enum { SWITCH_SAMPLE, SWITCH_OUT, SWITCH_IN } kind;
    bool from_tracepoint, preempted;
};

// A zeroed one is ready for off_cpu_scan().
struct off_cpu {
    VECTOR(struct switch_event) events;
    bool has_switch_records;
    VECTOR(struct off_cpu_interval) intervals; // the result, by position
};

// Takes a switch record or a sample of a thread that leaves the CPU, and ignores any other record.
void off_cpu_scan(struct off_cpu *off_cpu, const struct perf_header *header, const struct record *record);

// Turns the switches into `intervals`. `first` and `last` are the recording's times, as far as its samples tell.
void off_cpu_finish(struct off_cpu *off_cpu, const struct tasks *tasks, uint64_t first, uint64_t last);

// Returns the interval that begins with the sample at a position, or NULL.
static inline const struct off_cpu_interval *off_cpu_interval_at(const struct off_cpu *off_cpu, uint64_t position)
{
    const struct off_cpu_interval *intervals = off_cpu->intervals.items;
    size_t count = off_cpu->intervals.count, index = count_below(intervals, count, sizeof *intervals, position);
    return index < count && intervals[index].position == position ? &intervals[index] : NULL;
}

void off_cpu_free(struct off_cpu *off_cpu);
