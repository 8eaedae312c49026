// The ring buffers, one per CPU, through which the kernel hands over records.
#pragma once

#include "formats/perf/header.h"
#include "record/kernel_events.h"

struct ring {
    uint32_t cpu;
    int descriptor;
    struct perf_event_mmap_page *control;
    uint64_t round_end; // where this round's records stop
};

struct rings {
    VECTOR(struct ring) rings;
    size_t size;                                              // of each ring's data
    int wakeups;                                              // readable when a ring is filling up
    uint64_t spare[(MAX_RECORD_SIZE + 1) / sizeof(uint64_t)]; // for a record that wraps around
};

// Maps rings as large as we may lock, up to `wanted_size` each. Close them even after a failure.
bool rings_open(struct rings *rings, size_t wanted_size, struct error *error);

// Sends an event's records to the ring of its CPU. Sets errno on failure.
bool rings_connect(const struct rings *rings, struct event_descriptor event);

void rings_close(struct rings *rings);

// Every record of the recorder's events carries these fields in the same places. See COMMON_SAMPLE_FIELDS.
struct record_origin {
    uint64_t id, time;
    uint32_t tid;
};

// The record lasts only for the call.
typedef void ring_visitor(void *context, const struct record *record, struct record_origin origin);

// Begins a round, which holds the records from before `until`, and visits those that are not samples. They come first
// because a sample may depend on a record from another CPU.
void rings_read_side_band(struct rings *rings, uint64_t until, ring_visitor *visit, void *context);

// Whether any record has yet to be read.
bool rings_have_records(const struct rings *rings);

// Visits the round's samples, and gives their room back to the kernel.
void rings_read_samples(struct rings *rings, ring_visitor *visit, void *context);
