#include "record/trace/hold.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

// posix_spawn() makes a few system calls before its clone.
enum { SYSTEM_CALL_STOP = SIGTRAP | 0x80, MOST_STOPS = 32 };

bool hold_begin(const struct hold *hold)
{
    long options =
        PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD;
    return ptrace(PTRACE_SEIZE, hold->tid, 0, options) == 0 && ptrace(PTRACE_INTERRUPT, hold->tid, 0, 0) == 0;
}

// Returns the status of the thread's next stop, or 0 if it has ended.
static int next_stop(const struct hold *hold, uint32_t tid)
{
    siginfo_t change = {0};
    int status = 0;
    if (waitid(P_PID, tid, &change, WEXITED | WSTOPPED | WNOWAIT | __WALL) == 0 &&
        (change.si_code == CLD_TRAPPED || tid != hold->own_child))
        waitpid((pid_t)tid, &status, __WALL);
    return WIFSTOPPED(status) ? status : 0;
}

// Returns the ptrace event of the stop, or -1 for a system call.
static int await_event(struct hold *hold)
{
    int status = next_stop(hold, hold->tid);
    int event = WSTOPSIG(status) == SYSTEM_CALL_STOP ? -1 : status >> 16;
    hold->is_stopped = status != 0;
    hold->signal = event ? 0 : WSTOPSIG(status);
    return event;
}

bool hold_await(struct hold *hold)
{
    return await_event(hold) != PTRACE_EVENT_EXIT && hold->is_stopped;
}

static bool call_has_failed(uint32_t tid)
{
    struct __ptrace_syscall_info call;
    return ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof call, &call) <= 0 ||
           (call.op == PTRACE_SYSCALL_INFO_EXIT && call.exit.is_error && call.exit.rval > -EHWPOISON);
}

uint32_t hold_follow(struct hold *hold)
{
    // A signal's handler may run for any time, so the thread is then let go.
    for (int stops = 0; stops < MOST_STOPS && hold->is_stopped && !hold->signal; stops++) {
        ptrace(PTRACE_SYSCALL, hold->tid, 0, 0);
        int event = await_event(hold);
        unsigned long child = 0;
        if (event == PTRACE_EVENT_EXEC)
            return hold->pid;
        if ((event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) &&
            ptrace(PTRACE_GETEVENTMSG, hold->tid, 0, &child) == 0)
            return hold->child = next_stop(hold, (uint32_t)child) ? (uint32_t)child : 0;
        if (event != -1 || call_has_failed(hold->tid))
            break;
    }
    return 0;
}

// A thread that is being killed cannot be detached until it stops on its way out.
static void detach(const struct hold *hold, uint32_t tid, int signal)
{
    while (ptrace(PTRACE_DETACH, tid, 0, signal) != 0 && next_stop(hold, tid))
        signal = 0;
}

void hold_end(const struct hold *hold)
{
    if (hold->child)
        detach(hold, hold->child, 0);
    if (hold->is_stopped)
        detach(hold, hold->tid, hold->signal);
}
