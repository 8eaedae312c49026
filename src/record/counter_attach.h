// Opens inherited counters on every thread of running processes and of their descendants, while these start more.
//
// A thread that is born meanwhile has the counters if its parent had them at that moment, and the kernel does not say
// whether it did. But closing a counter removes its inherited copies too. So while new threads turn up, the counters of
// the threads that have run are closed and opened again. Idle threads keep theirs, which makes the later rounds short.
#pragma once

#include "base/vector.h"

struct attach_callbacks {
    // Opens the counters on a thread. Returns 0 or an errno, and then has left none open on it.
    int (*open)(void *context, uint32_t tid);
    // Closes the counters that `open` has opened on the thread.
    void (*close)(void *context, uint32_t tid);
    void *context;
};

struct attach_result {
    int failure;          // 0 or an errno; ESRCH if every thread has ended
    bool is_incomplete;   // new threads never ceased to turn up, so some of the last round's may have no counters
    uint32_t refused_pid; // a descendant that we may not measure, or 0
};

// Covers no thread twice, and leaves out this process and its own descendants. The caller closes the counters that are
// open at the end, even after a failure.
struct attach_result counter_attach(const index_vector *processes, struct attach_callbacks callbacks);
