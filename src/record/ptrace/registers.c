#include "record/ptrace/registers.h"

#include <string.h>
#include <sys/ptrace.h>

#ifdef __x86_64__

enum { USER_CODE_SEGMENT = 0x33, CALL_INSTRUCTION = 0x050f, CALL_INSTRUCTION_SIZE = 2, RED_ZONE = 128 };

// A system call destroys rcx, so the trampoline may too.
const uint8_t trampoline_code[] = "\x0f\x05"                 // syscall
                                  "\x85\xc0\x79\x02\x31\xc0" // eax = max(eax, 0)
                                  "\x59\x01\xc8"             // pop rcx; add eax, ecx
                                  "\x59\x89\x01"             // pop rcx; mov [rcx], eax
                                  "\x58\x5f\x5e\x5a"         // pop rax, rdi, rsi, rdx
                                  "\x41\x5a\x41\x58\x41\x59" // pop r10, r8, r9
                                  "\x59\x5c\xff\xe1";        // pop rcx; pop rsp; jmp rcx

bool registers_read(uint32_t tid, thread_registers *registers)
{
    return ptrace(PTRACE_GETREGS, tid, 0, registers) == 0;
}

void registers_write(uint32_t tid, const thread_registers *registers)
{
    ptrace(PTRACE_SETREGS, tid, 0, registers);
}

bool registers_for_sample(const thread_registers *registers, uint64_t *sampled)
{
    const uint64_t ordered[] = {
        registers->rax, registers->rbx, registers->rcx, registers->rdx, registers->rsi, registers->rdi,
        registers->rbp, registers->rsp, registers->rip, registers->r8,  registers->r9,  registers->r10,
        registers->r11, registers->r12, registers->r13, registers->r14, registers->r15,
    };
    memcpy(sampled, ordered, sizeof ordered);
    return registers->cs == USER_CODE_SEGMENT;
}

bool registers_get_call(const thread_registers *registers, struct system_call *call, int64_t *result)
{
    *call = (struct system_call){
        (long)registers->orig_rax,
        {registers->rdi, registers->rsi, registers->rdx, registers->r10, registers->r8, registers->r9},
    };
    *result = (int64_t)registers->rax;
    return call->number >= 0 && registers->cs == USER_CODE_SEGMENT;
}

void registers_set_result(thread_registers *registers, int64_t result)
{
    registers->rax = (uint64_t)result;
}

static void set_call(thread_registers *registers, const struct system_call *call)
{
    registers->orig_rax = UINT64_MAX; // The kernel is not to restart the earlier call by itself.
    registers->rax = (uint64_t)call->number;
    registers->rdi = call->arguments[0];
    registers->rsi = call->arguments[1];
    registers->rdx = call->arguments[2];
    registers->r10 = call->arguments[3];
    registers->r8 = call->arguments[4];
    registers->r9 = call->arguments[5];
}

void registers_repeat_call(thread_registers *registers, const struct system_call *call, uint64_t trampoline,
                           uint64_t frame)
{
    registers->rip = trampoline ? trampoline : registers->rip - CALL_INSTRUCTION_SIZE;
    registers->rsp = trampoline ? frame : registers->rsp;
    set_call(registers, call);
}

struct trampoline_frame registers_trampoline_frame(const thread_registers *registers)
{
    return (struct trampoline_frame){
        .arguments = {registers->rdi, registers->rsi, registers->rdx, registers->r10, registers->r8, registers->r9},
        .program_counter = registers->rip,
        .stack_pointer = registers->rsp,
    };
}

bool registers_inject_call(uint32_t tid, thread_registers *registers, const struct system_call *call)
{
    set_call(registers, call);
    return registers->cs == USER_CODE_SEGMENT &&
           ptrace(PTRACE_POKETEXT, tid, registers->rip, (long)CALL_INSTRUCTION) == 0;
}

uint64_t registers_stack_pointer(const thread_registers *registers)
{
    return registers->rsp;
}

uint64_t registers_thread_pointer(const thread_registers *registers)
{
    return registers->fs_base;
}

uint64_t registers_free_stack(const thread_registers *registers)
{
    return (registers->rsp - RED_ZONE) / 16 * 16;
}

#else

// The tracer attaches to nothing on another processor, so none of these is called.
#pragma GCC diagnostic ignored "-Wunused-parameter"

const uint8_t trampoline_code[] = {0};

bool registers_read(uint32_t tid, thread_registers *registers)
{
    return false;
}

void registers_write(uint32_t tid, const thread_registers *registers)
{
}

bool registers_for_sample(const thread_registers *registers, uint64_t *sampled)
{
    return false;
}

bool registers_get_call(const thread_registers *registers, struct system_call *call, int64_t *result)
{
    return false;
}

void registers_set_result(thread_registers *registers, int64_t result)
{
}

void registers_repeat_call(thread_registers *registers, const struct system_call *call, uint64_t trampoline,
                           uint64_t frame)
{
}

struct trampoline_frame registers_trampoline_frame(const thread_registers *registers)
{
    return (struct trampoline_frame){0};
}

uint64_t registers_thread_pointer(const thread_registers *registers)
{
    return 0;
}

uint64_t registers_free_stack(const thread_registers *registers)
{
    return 0;
}

bool registers_inject_call(uint32_t tid, thread_registers *registers, const struct system_call *call)
{
    return false;
}

uint64_t registers_stack_pointer(const thread_registers *registers)
{
    return 0;
}

#endif
