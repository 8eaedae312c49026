// At a frequency, a sample of cycles stands for the usual time between two, however fast the CPU runs. But after a
// wake-up the kernel may start from a tiny period, and take a burst of samples that cover next to no time.
#pragma once

#include "profile/profile.h"

struct paced_sample {
    struct paced_sample_key {
        uint32_t event, tid;
    } key;
    uint64_t position; // any number that tells it from the others
    uint64_t time, period;
};

struct burst_sample {
    uint64_t position, duration;
};

struct bursts {
    TABLE(struct paced_sample) last;
    TABLE(struct burst_sample) samples;
};

// Takes the samples in the order of time or of a file. A burst is over before its thread can move to another CPU's
// buffer.
void bursts_scan(struct bursts *bursts, struct paced_sample sample, uint64_t usual);

// Returns the nanoseconds for which the sample at a position stands.
uint64_t bursts_duration(const struct bursts *bursts, uint64_t position, uint64_t usual);

void bursts_free(struct bursts *bursts);

// Sets the duration of each sample of a sorted timeline.
void timeline_find_durations(struct profile *profile);
