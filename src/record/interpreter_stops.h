// Captures an interpreter's frames by stopping its thread, where no BPF program has done so at the sample.
//
// By the time of the stop the thread has run on. So the stop's whole stack, native frames included, takes the place of
// the sample's: it is a true stack of the same thread's running time, a moment later.
#pragma once

#include "record/ptrace/tracer.h"
#include "runtime/runtime.h"
#include "unwind/sample.h"

// The last stop, which serves all samples of its thread that were taken before it. A zeroed one is ready.
struct interpreter_stop {
    uint32_t tid;
    uint64_t time;
    bool was_waiting, copy_is_cut;
    uint64_t registers[SAMPLED_REGISTERS];
    byte_buffer copy, capture;
    TABLE(uint32_t) interpreting;
};

// Only a thread that has been noted as running the interpreter is worth a stop.
bool interpreter_stop_is_worthwhile(const struct interpreter_stop *stop, uint32_t tid);
void interpreter_stop_note_thread(struct interpreter_stop *stop, uint32_t tid);

// Reads the thread that the tracer has just stopped and still holds.
void interpreter_stop_read(struct interpreter_stop *stop, const struct tracer *tracer,
                           const struct runtime_process *interpreter, uint32_t tid, const uint64_t *registers);

// Returns the capture of a sample that the recorder has taken itself: that of its stop, or else one of a thread that is
// blocked, whose frames hold still without a stop. It is empty after a failure, and lasts until the next call.
struct bytes interpreter_stop_capture_own(struct interpreter_stop *stop, const struct runtime_process *interpreter,
                                          const struct stack_sample *sample);

enum stand_in {
    STAND_IN_MADE,
    STAND_IN_MISSED,  // The thread has ended, gone to sleep, or left the system call that was sampled.
    STAND_IN_REFUSED, // The thread cannot be stopped at all.
};

// Stops the sample's thread, unless the last stop serves, and gives the sample that stop's user stack. The sample then
// borrows from `stop`, and may have moved to another place in the code.
enum stand_in interpreter_stop_stand_in(struct interpreter_stop *stop, struct tracer *tracer,
                                        const struct runtime_process *interpreter, struct stack_sample *sample);

void interpreter_stop_free(struct interpreter_stop *stop);
