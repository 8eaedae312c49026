// To the kernel, a stop is a pending signal: a long read or a blocking write returns early with part of its data. The
// thread is made to transfer the rest, and then sees one call that returned it all.
#pragma once

#include "base/vector.h"
#include "record/ptrace/registers.h"

struct short_call {
    uint32_t tid;
    thread_registers registers; // as the thread stopped with
    struct system_call original;
    const struct call_shape *shape;
    uint64_t done;     // bytes
    bool is_abandoned; // the next return is final
};

// Looks at a thread that has stopped. If its call was cut short, sets it up to transfer more and returns true. A call
// that the stop has made fail is set to start again, unless the handler of a real signal runs.
bool short_call_begin(struct short_call *call, uint32_t tid, bool has_real_signal);

// Takes the result of a transfer. If there is more to do, sets the thread up for that and returns true.
bool short_call_advance(struct short_call *call);

// Gives the thread its registers back, with all the bytes that were transferred as the result.
void short_call_return(struct short_call *call);
