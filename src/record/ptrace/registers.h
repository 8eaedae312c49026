// The registers of a stopped thread. This is all that the tracer knows of a processor.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

#ifdef __x86_64__
enum { REGISTERS_ARE_KNOWN = true };
typedef struct user_regs_struct thread_registers;
#else
enum { REGISTERS_ARE_KNOWN = false };
typedef struct {
    char unknown;
} thread_registers;
#endif

struct system_call {
    long number;
    uint64_t arguments[6];
};

bool registers_read(uint32_t tid, thread_registers *registers);
void registers_write(uint32_t tid, const thread_registers *registers);

// Copies the registers in the order of a perf sample. Fails for 32-bit code.
bool registers_for_sample(const thread_registers *registers, uint64_t *sampled);

// Reads the system call that the thread is returning from. Fails if it is not returning from one.
bool registers_get_call(const thread_registers *registers, struct system_call *call, int64_t *result);

void registers_set_result(thread_registers *registers, int64_t result);

// Has the thread run its last system call instruction again, for another call.
void registers_repeat_call(thread_registers *registers, const struct system_call *call);

// Overwrites the thread's next instruction with a system call, and sets its arguments. Fails if memory is read-only.
bool registers_inject_call(uint32_t tid, thread_registers *registers, const struct system_call *call);

uint64_t registers_stack_pointer(const thread_registers *registers);
