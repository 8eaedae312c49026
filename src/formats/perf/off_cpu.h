// Finds the intervals that threads spent off the CPU, and the samples that show where they left it.
#pragma once

#include "formats/perf/sample.h"
#include "process/tasks.h"

struct off_cpu_interval {
    uint64_t position; // of the sample that has its stack, or NO_SAMPLE
    uint64_t start, duration;
    uint32_t pid, tid;
};

#define NO_SAMPLE UINT64_MAX

struct switch_event {
    uint64_t time, position;
    uint32_t pid, tid;
    enum { SWITCH_SAMPLE, SWITCH_OUT, SWITCH_IN } kind;
    bool from_tracepoint;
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

void off_cpu_free(struct off_cpu *off_cpu);
