// How a recording holds a heap profile. Each sampled allocation is a sample of the event "allocated", whose period is
// the bytes that it stands for and whose weight is its own size. What became of the blocks is in the heap log, which is
// made of event updates that perf passes over. docs/heap.md has the layout.
#pragma once

#include "base/byte_buffer.h"
#include "formats/perf/sample.h"
#include "profile/heap.h"

// "HEP", and the record's version.
enum { EVENT_UPDATE_HEAP_LOG = 0x48455001 };

// These numbers are stored.
enum heap_entry_kind {
    HEAP_ENTRY_RELEASE = 1, // `bytes` of the period of the process's sample that has the time `sample`
    HEAP_ENTRY_END,         // The process has exited or called exec.
    HEAP_ENTRY_RESIDENT,    // The process has `bytes` in memory.
    HEAP_ENTRY_LOSS,        // `bytes` counts allocations and releases that were not reported.
};

struct heap_entry {
    uint32_t kind, pid;
    uint64_t time, sample, bytes;
};

typedef VECTOR(struct heap_entry) heap_entry_vector;

// Returns the attribute of the event for samples that lie `mean` bytes apart on average.
struct perf_event_attr heap_attribute(uint64_t mean);

// Return how many bytes and how many blocks the sample of a block stands for: the block's own, divided by its chance of
// being sampled. `seed` decides which way they are rounded, so that sums have no bias.
uint64_t heap_sample_bytes(uint64_t size, uint64_t mean, uint64_t seed);
uint64_t heap_sample_blocks(uint64_t size, uint64_t mean, uint64_t seed);

// Appends the record that marks the event as the heap's. It must precede the event's samples.
void heap_log_begin(byte_buffer *records, uint64_t event_id);

void heap_log_write(byte_buffer *records, uint64_t event_id, const heap_entry_vector *entries);

struct heap_block {
    struct heap_block_key {
        uint64_t time, pid;
    } key;
    uint32_t tid;
    uint64_t bytes, blocks; // that it stands for
    uint64_t unreleased;    // of those bytes
    uint64_t end;           // of its process, or UINT64_MAX
    size_t first_release, release_count;
};

struct heap_release {
    uint64_t time, bytes;
    uint32_t block;
};

// What the scan of a recording has found. A zeroed one is empty.
struct heap_log {
    bool is_present;
    uint32_t event;
    uint64_t mean; // bytes between samples
    TABLE(struct heap_block) blocks;
    VECTOR(struct heap_release) releases; // After heap_log_finish(), by block and then by time.
    heap_entry_vector states;             // the ends and resident sizes of processes; likewise by time
    uint64_t lost, last_time;
};

// Takes in a sample of the heap's event, or an event update. Damaged ones and other updates are ignored.
void heap_log_scan_sample(struct heap_log *log, const struct perf_header *header, const struct record *record);
void heap_log_scan_update(struct heap_log *log, struct perf_header *header, struct cursor body);

void heap_log_finish(struct heap_log *log);

// Returns the block of one of the event's samples, or NULL.
const struct heap_block *heap_log_block_of(const struct heap_log *log, const struct perf_sample *sample);

// Returns how many of a block's bytes were live at a time. They still are at the moment of their process's end.
uint64_t heap_log_held_at(const struct heap_log *log, const struct heap_block *block, uint64_t time);

void heap_log_free(struct heap_log *log);
