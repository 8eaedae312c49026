// Finishes a system call that a ptrace stop has cut short. To the kernel a stop is a pending signal, so a long read or
// a blocking write returns early with part of its data. The thread is made to transfer the rest, and its program then
// sees one call that returned it all.
#pragma once

#include "base/vector.h"
#include "record/ptrace/registers.h"

struct short_call {
    uint32_t tid;
    thread_registers registers; // as the thread stopped with
    struct system_call original;
    const struct call_shape *shape;
    uint64_t done;           // the call's result so far: bytes, or messages for sendmmsg and recvmmsg
    uint64_t length_address; // of the msg_len that the running transfer adds to, or 0 if it adds to `done`
    uint32_t length;         // that msg_len's value
    // The trampoline that the transfers run in, or 0 if the process has no room for one. With a trampoline, the thread
    // returns the right count by itself if the tracer detaches or dies during a transfer.
    uint64_t trampoline;
};

// Looks at a thread that has stopped. If its call was cut short, sets the thread up to transfer more and returns true.
// A call that the stop has made fail is set to start again, unless the handler of a real signal runs.
bool short_call_begin(struct short_call *call, uint32_t tid, bool has_real_signal);

// Takes the result of a transfer. If there is more to do, sets the thread up for that and returns true.
bool short_call_advance(struct short_call *call);

// Gives the thread its registers back, with all that was transferred as the result.
void short_call_return(struct short_call *call);
