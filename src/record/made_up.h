// Records that the kernel would have written for the recorder's events, had it seen what they tell.
#pragma once

#include "base/byte_buffer.h"
#include "formats/perf/writer.h"

// Ends a record that is no sample.
void end_with_trailer(byte_buffer *records, size_t start, uint32_t pid, uint32_t tid, uint64_t time);

struct made_up_sample {
    uint32_t pid, tid;
    uint64_t time, period, address;
    const uint64_t *registers; // those of the event's mask
    struct bytes stack;
};

// How much of a stack fits in one of the event's samples.
size_t stack_room(const struct written_event *event);

void put_sample(byte_buffer *records, const struct written_event *event, const struct made_up_sample *sample);

// Tells readers that the events follow threads, not whole CPUs.
void put_thread_map(byte_buffer *records, uint32_t pid);

// For the idle task, whose tid is 0, this only tells readers that the recording lasted until then.
void put_switch_out(byte_buffer *records, uint32_t pid, uint32_t tid, uint64_t time);

// A switch for each of the process's threads that is blocked now, or one that never wakes would not be seen at all.
// With an `event` that samples switches, which may be NULL, also where it is blocked.
void put_blocked_threads(byte_buffer *records, const struct written_event *event, uint32_t pid);
