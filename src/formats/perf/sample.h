// Decodes sample records, and the sample_id fields that other records carry at their end. The results borrow the
// record's memory.
#pragma once

#include "formats/perf/header.h"

// Fields that the event does not record are zero, except that pid, tid and cpu are NONE.
struct perf_sample {
    uint32_t event;
    uint16_t mode; // PERF_RECORD_MISC_KERNEL and so on
    uint32_t pid, tid, cpu;
    uint64_t ip, time, period, id, stream_id;
    struct cursor counters; // PERF_SAMPLE_READ, for perf_sample_next_counter()
    struct cursor callchain, raw, branches, registers, stack;
    struct cursor rest; // the weight and what follows it
    uint64_t register_abi;
    bool stack_is_cut; // the thread's stack goes on past the copy
};

enum sample_part {
    SAMPLE_HEAD, // up to the counters
    SAMPLE_WHOLE,
};

// Years of nanoseconds, or months of cycles. A sample that claims more is damaged, and would outweigh all the others.
#define LONGEST_PERIOD (UINT64_C(1) << 56)

// Decodes a sample as far as `part`. Returns false if the record is damaged or names no known event.
bool perf_sample_read(const struct perf_header *header, const struct record *record, enum sample_part part,
                      struct perf_sample *sample);

// Decodes the event, time, CPU and thread of a record that is not a sample, as far as they are recorded. Returns the
// size of those fields.
size_t perf_sample_read_trailer(const struct perf_header *header, const struct record *record,
                                struct perf_sample *sample);

struct counter {
    uint32_t event; // NONE if unknown
    uint64_t id, value;
};

// Takes the next of a sample's counter values. Returns false at the end.
bool perf_sample_next_counter(const struct perf_header *header, struct perf_sample *sample, struct counter *counter);
