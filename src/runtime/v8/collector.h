// Follows V8's full collections. Only they free or move code, bytecode and the descriptions of functions. After one,
// what a sample points to may be another object, or a dead one that points to others. So we learn only from samples
// that are newer than the last collection, and older ones are named only by what was known before.
#pragma once

#include "runtime/v8/heap.h"

// The heap of one isolate. The main thread and each worker have their own.
struct v8_isolate {
    uint64_t heap;
    uint32_t collections;
    uint64_t settled_at; // when we first saw that count, on CLOCK_MONOTONIC
};

// Set the first two, which are borrowed, and zero the rest.
struct v8_collector {
    const struct v8_heap *heap;
    const struct runtime_process *process;
    TABLE(struct v8_isolate) isolates;
    uint64_t era;            // It grows whenever a collection may have happened.
    uint64_t polled_era;     // at the last poll, which is older than all that this round has read
    uint64_t settled_at;     // of the isolate for which v8_is_as_sampled() last held
    bool has_reused_address; // Callers set this when they see one function in the place of another.
};

// Finds from V8's machine code where it counts its collections. Without symbols the layout stays as it is.
void v8_collector_find_layout(struct elf *elf, struct v8_layout *layout);

// Looks at the counts of the known isolates. The sooner a collection is seen, the fewer samples are in doubt.
void v8_collector_poll(struct v8_collector *collector);

// Whether the object's heap has had no collection since the present sample. All that was read of that heap before this
// call is then true of the sample.
bool v8_is_as_sampled(struct v8_collector *collector, uint64_t object);

// Whether objects that have been seen before may name a sample without being read again, because the process has ended.
bool v8_last_sight_stands(const struct v8_collector *collector, uint64_t object);

void v8_collector_clear(struct v8_collector *collector);
