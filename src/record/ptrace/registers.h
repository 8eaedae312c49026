// Reads and changes the registers of a stopped thread. This is all that the tracer knows of a processor, and only
// x86-64 is supported.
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

// The kernel's own results, with which a call asks to be started again, lie in this range.
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

struct system_call {
    long number;
    uint64_t arguments[6];
};

// The trampoline is code for the traced process that runs one system call and then returns from another. It stores
// `addend` plus the call's result, or plus 0 after an error, in the 32 bits at `sum_address`. It then restores the
// registers and returns `result`. It finds this frame at its stack pointer.
struct trampoline_frame {
    uint64_t addend, sum_address, result;
    uint64_t arguments[6], program_counter, stack_pointer;
};

enum { TRAMPOLINE_WORDS = 4 };
extern const uint8_t trampoline_code[TRAMPOLINE_WORDS * sizeof(uint64_t)];

// Fails unless we have the thread in a ptrace stop.
bool registers_read(uint32_t tid, thread_registers *registers);
void registers_write(uint32_t tid, const thread_registers *registers);

// Copies the registers in the order of a perf sample. Fails for 32-bit code.
bool registers_for_sample(const thread_registers *registers, uint64_t *sampled);

// Reads the system call that the thread is returning from. Fails if it is not returning from one.
bool registers_get_call(const thread_registers *registers, struct system_call *call, int64_t *result);

void registers_set_result(thread_registers *registers, int64_t result);

// Has a thread that is returning from a system call make another: in the trampoline, with its frame at `frame`, or with
// the same instruction again if `trampoline` is 0.
void registers_repeat_call(thread_registers *registers, const struct system_call *call, uint64_t trampoline,
                           uint64_t frame);

// Returns a frame that leads back to these registers. Its first three members are 0.
struct trampoline_frame registers_trampoline_frame(const thread_registers *registers);

// Overwrites the thread's next instruction with a system call, and sets its arguments. Fails if memory is read-only.
bool registers_inject_call(uint32_t tid, thread_registers *registers, const struct system_call *call);

uint64_t registers_stack_pointer(const thread_registers *registers);
uint64_t registers_thread_pointer(const thread_registers *registers);

// Returns the address below which the thread keeps nothing on its stack.
uint64_t registers_free_stack(const thread_registers *registers);
