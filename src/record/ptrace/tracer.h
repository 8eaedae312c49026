// Stops a thread for a moment by ptrace, without its noticing. A thread is traced only around a stop, so signals take
// their usual course and debuggers can attach in between. Only x86-64 is supported.
#pragma once

#include "base/clock.h"
#include "record/ptrace/leak_checker.h"
#include "record/ptrace/short_call.h"

// A sample's registers are in perf's order, for the architecture's usual mask.
enum { SAMPLED_REGISTERS = 17, SAMPLED_STACK_POINTER = 7, SAMPLED_PROGRAM_COUNTER = 8 };

// A stop that comes later than this says too little about the moment of the sample.
#define LATEST_STOP (30 * NANOSECONDS_PER_MILLISECOND)

struct tracee {
    uint32_t pid, tid;
    enum tracee_state {
        TRACEE_STOPPING,      // it has been asked to stop
        TRACEE_HELD,          // it has stopped, and waits for tracer_release()
        TRACEE_LEAVING_EXEC,  // its exec has lost privileges by being traced, and is to be repeated
        TRACEE_ENTERING_CALL, // these two finish a system call that the stop has cut short
        TRACEE_IN_CALL,
        TRACEE_GONE,
    } state;
    int signal; // one that was on its way when the thread stopped
    struct short_call call;
};

// Where a stop has found its thread.
enum stop_place {
    STOPPED_IN_CODE,    // in its own code, or in a call that the tracer is finishing
    STOPPED_AFTER_CALL, // at the end of a system call
    STOPPED_IN_WAIT,    // in a system call that was asleep, or about to be
};

// A zeroed tracer is ready. The thread that uses it must have SIGCHLD blocked.
struct tracer {
    uint32_t own_child; // whose exit is left for its parent to collect
    VECTOR(struct tracee) tracees;
    enum stop_place place;   // of the last STOP_MADE
    uint64_t thread_pointer; // of its thread
    uint64_t stops, time_stopped, stopped_at;
    bool is_leaving; // Threads are detached even within a transfer.
    leak_checker_cache leak_checkers;
};

// Whether we may attach to the process, which is not disturbed. 0 stands for a child of ours.
bool tracer_may_attach(uint32_t pid);

enum stop_result {
    STOP_MADE,
    STOP_MISSED,       // the thread has ended, or did not stop in time
    STOP_REFUSED,      // we may not trace it, or another tracer does
    STOP_FOREIGN,      // it runs 32-bit code, whose system calls we cannot finish
    STOP_CHECKS_LEAKS, // its process will attach to it by ptrace, and would fail if we had it
};

// Stops a running thread and reads its registers. After STOP_MADE its stack holds still until tracer_release().
enum stop_result tracer_stop(struct tracer *tracer, uint32_t pid, uint32_t tid, uint64_t registers[SAMPLED_REGISTERS]);

// Lets the thread go on, and first has it finish a system call that the stop has cut short.
void tracer_release(struct tracer *tracer, uint32_t tid);

// Serves the threads that are still traced. Call this soon after each SIGCHLD.
void tracer_poll(struct tracer *tracer);

// Detaches from every thread. One whose transfer is blocked finishes that alone. Returns false if a thread has not
// stopped within two seconds, and so is still traced. The tracer can be used again.
bool tracer_detach_all(struct tracer *tracer);

// Detaches from every thread, and frees the tracer's memory.
void tracer_finish(struct tracer *tracer);
