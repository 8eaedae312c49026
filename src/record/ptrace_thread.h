// Stopping one thread for a moment, without its noticing.
#pragma once

#include "base/memory.h"

// In perf's order, for the architecture's usual mask.
enum { SAMPLED_REGISTERS = 17, SAMPLED_STACK_POINTER = 7, SAMPLED_PROGRAM_COUNTER = 8 };

// Only x86-64 is supported.
bool ptrace_is_supported(void);

// Attaches and asks it to stop. Sets errno on failure.
bool ptrace_interrupt(uint32_t tid);

enum stop_state { THREAD_STOPPED, THREAD_NOT_YET, THREAD_GONE };

// Waits briefly. `own_child` is left for its parent to reap. `*signal` is one that was on its way, to be passed on.
enum stop_state ptrace_await_stop(uint32_t tid, uint32_t own_child, uint64_t patience, int *signal);

// Also has a system call that the stop made fail start again.
bool ptrace_read_registers(uint32_t tid, uint64_t registers[SAMPLED_REGISTERS]);

void ptrace_release(uint32_t tid, int signal);
