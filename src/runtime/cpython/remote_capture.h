// Runs the capture of capture.h in the recorder, on another process's memory. The results have the form of the BPF
// program's records.
#pragma once

#include "runtime/cpython/layout.h"
#include "runtime/cpython/records.h"
#include "runtime/remote.h"

struct cpython_thread {
    uint64_t pointer;
    uint64_t state; // where the last capture found it, or 0. This spares the next a search through all threads.
};

// Appends the stack record of a thread, which must hold still.
void cpython_capture_stack(const struct cpython_target *target, const struct remote *memory,
                           struct cpython_thread *thread, byte_buffer *record);

// Appends the record of a frame's code object. Fails if that is no longer the one that was captured.
bool cpython_capture_code(const struct cpython_target *target, const struct remote *memory, struct cpython_frame frame,
                          byte_buffer *record);
