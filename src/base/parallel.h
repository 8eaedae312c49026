// Runs work on several threads, and orders parts of that work. If no thread can be started, the caller's thread does it
// all.
#pragma once

#include "base/memory.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_JOBS = 256 };

// Returns the number of cores that this process may use, or fewer if `ulimit -v` has no room for so many threads.
unsigned default_jobs(void);

// Calls `work` for each index below `count`, starting them in order. `worker` is below `jobs`, no two calls have the
// same one at the same time, and worker 0 is the calling thread.
void parallel_for(unsigned jobs, size_t count, void (*work)(void *context, size_t index, unsigned worker),
                  void *context);

// An ordered section lets the calls of one parallel_for() do a part of their work one at a time, in the order of their
// indexes. Every call must pass through it exactly once. A zeroed section is ready.
struct ordered_section {
    size_t next;
    pthread_mutex_t lock;
    pthread_cond_t advanced;
};

// Waits until the calls with lower indexes have left the section.
void ordered_section_begin(struct ordered_section *section, size_t index);
void ordered_section_end(struct ordered_section *section);

// Guards lazy initialisation: `if (once_begin(&once)) { …; once_end(&once); }`. Other threads wait for the first.
// A zeroed one is ready.
struct once {
    atomic_bool done;
    pthread_mutex_t lock;
};

static inline bool once_is_done(const struct once *once)
{
    return atomic_load_explicit(&once->done, memory_order_acquire);
}

static inline bool once_begin(struct once *once)
{
    if (once_is_done(once))
        return false;
    pthread_mutex_lock(&once->lock);
    if (!once_is_done(once))
        return true;
    pthread_mutex_unlock(&once->lock);
    return false;
}

static inline void once_end(struct once *once)
{
    atomic_store_explicit(&once->done, true, memory_order_release);
    pthread_mutex_unlock(&once->lock);
}
