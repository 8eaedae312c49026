#include "record/ptrace_thread.h"

#include "base/clock.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

bool ptrace_interrupt(uint32_t tid)
{
    if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACEEXIT) != 0)
        return false;
    ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    return true;
}

enum stop_state ptrace_await_stop(uint32_t tid, uint32_t own_child, uint64_t patience, int *signal)
{
    sigset_t child_changes;
    sigemptyset(&child_changes);
    sigaddset(&child_changes, SIGCHLD);
    for (uint64_t start = clock_now(CLOCK_MONOTONIC);;) {
        siginfo_t change = {0};
        if (waitid(P_PID, tid, &change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0)
            return THREAD_GONE;
        int status = 0;
        if (change.si_pid && (change.si_code == CLD_TRAPPED || tid != own_child))
            waitpid((pid_t)tid, &status, __WALL);
        *signal = WIFSTOPPED(status) && status >> 16 == 0 ? WSTOPSIG(status) : 0;
        if (change.si_pid)
            return WIFSTOPPED(status) ? THREAD_STOPPED : THREAD_GONE;
        if (clock_now(CLOCK_MONOTONIC) - start >= patience)
            return THREAD_NOT_YET;
        sigtimedwait(&child_changes, NULL, &(struct timespec){.tv_nsec = (long)NANOSECONDS_PER_MILLISECOND});
    }
}

void ptrace_release(uint32_t tid, int signal)
{
    ptrace(PTRACE_DETACH, tid, 0, signal);
}

#ifdef __x86_64__

bool ptrace_is_supported(void)
{
    return true;
}

bool ptrace_read_registers(uint32_t tid, uint64_t registers[SAMPLED_REGISTERS])
{
    enum { ERESTARTNOHAND = 514, USER_CODE_SEGMENT = 0x33 };
    struct user_regs_struct all;
    if (ptrace(PTRACE_GETREGS, tid, 0, &all) != 0)
        return false;
    // A thread that was just about to block has been interrupted, and calls such as epoll_wait then fail. With this
    // code the kernel starts the call again, unless a real signal's handler runs.
    if ((int64_t)all.orig_rax >= 0 && (int64_t)all.rax == -EINTR && all.orig_rax != SYS_close &&
        all.orig_rax != SYS_connect) {
        all.rax = (uint64_t)-ERESTARTNOHAND;
        ptrace(PTRACE_SETREGS, tid, 0, &all);
    }
    const uint64_t ordered[SAMPLED_REGISTERS] = {
        all.rax, all.rbx, all.rcx, all.rdx, all.rsi, all.rdi, all.rbp, all.rsp, all.rip,
        all.r8,  all.r9,  all.r10, all.r11, all.r12, all.r13, all.r14, all.r15,
    };
    memcpy(registers, ordered, sizeof ordered);
    return all.cs == USER_CODE_SEGMENT;
}

#else

bool ptrace_is_supported(void)
{
    return false;
}

bool ptrace_read_registers(uint32_t tid, uint64_t registers[SAMPLED_REGISTERS])
{
    (void)tid, (void)registers;
    return false;
}

#endif
