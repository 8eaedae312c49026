// At a frequency, a sample of cycles stands for the usual time between two, however fast the CPU runs. But after a
// wake-up the kernel may start from a tiny period, and take a burst of samples that cover next to no time.
#pragma once

#include "formats/perf/sample.h"

struct last_sample {
    struct last_sample_key {
        uint32_t event, tid;
    } key;
    uint64_t position, time, period;
};

struct burst_sample {
    uint64_t position, duration;
};

struct bursts {
    TABLE(struct last_sample) last;
    TABLE(struct burst_sample) samples;
};

// Takes the samples in the order of the file. A burst is over before its thread can move to another CPU's buffer.
void bursts_scan(struct bursts *bursts, const struct perf_sample *sample, uint64_t position, uint64_t usual);

// Returns the nanoseconds for which the sample at a position stands.
uint64_t bursts_duration(const struct bursts *bursts, uint64_t position, uint64_t usual);

void bursts_free(struct bursts *bursts);
