// Keeps what is known of V8's objects apart for each thread. A worker has a heap of its own, and a later worker gets
// the same addresses, often for code of the same size.
#pragma once

#include "runtime/v8/code.h"

// The caches start afresh at this size, which keeps memory flat.
enum { V8_MOST_ENTRIES = 1 << 19 };

struct v8_seen_shape {
    uint64_t address;
    struct v8_shape shape;
};

struct v8_thread {
    struct v8_collector collector;
    struct v8_functions functions;
    struct v8_bytecodes bytecodes;
    struct v8_codes codes;
    TABLE(struct v8_seen_shape) shapes;
    bool has_ended;
};

struct v8_thread_entry {
    uint32_t tid;
    struct v8_thread *thread;
};

// Set the first two, which are borrowed, and zero the rest.
struct v8_threads {
    struct v8_heap *heap;
    struct runtime_process *process;
    TABLE(struct v8_thread_entry) entries;
    uint64_t last_sweep;
};

// Returns the thread of the sample that is being unwound. It lasts until the next round begins.
struct v8_thread *v8_sampled_thread(struct v8_threads *threads);

// Looks for collections, and forgets the threads that have ended. All start afresh once they hold too much.
void v8_threads_begin_round(struct v8_threads *threads, uint64_t now);

void v8_threads_free(struct v8_threads *threads);
