// The buffers, one per CPU, through which the kernel hands over records.
#pragma once

#include "perfdata/header.h"
#include "record/kernel_events.h"

struct ring {
    uint32_t cpu;
    int descriptor;
    struct perf_event_mmap_page *control;
    uint64_t round_end; // where this round's records stop
};

struct rings {
    VECTOR(struct ring) rings;
    size_t size;                                              // of each one's data
    int wakeups;                                              // readable when a ring is filling up
    uint64_t spare[(MAX_RECORD_SIZE + 1) / sizeof(uint64_t)]; // for a record that wraps around
};

// Takes rings as large as we may lock, up to `wanted_size`, and directs all events into them. Close it even after a
// failure.
bool rings_open(struct rings *rings, const descriptor_vector *descriptors, size_t wanted_size, struct error *error);
void rings_close(struct rings *rings);

typedef void ring_visitor(void *context, const struct record *record);

// Shows each record from before `until` to `preview`, calls `between` with NULL, and shows them all again to `consume`.
// Whatever a sample depends on has been previewed by then, on whichever CPU it happened.
struct ring_round {
    ring_visitor *preview, *between, *consume;
    void *context;
};

void rings_read(struct rings *rings, const struct perf_header *header, uint64_t until, struct ring_round round);
