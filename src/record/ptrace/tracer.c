#include "record/ptrace/tracer.h"

#include "base/clock.h"
#include "base/system.h"
#include "record/ptrace/set_id.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (20 * NANOSECONDS_PER_MILLISECOND)

enum { SYSTEM_CALL_STOP = SIGTRAP | 0x80 };

bool tracer_may_attach(uint32_t pid)
{
    // A seccomp filter refuses the call before it finds that there is no such process.
    if (!REGISTERS_ARE_KNOWN || ptrace(PTRACE_SEIZE, -1, 0, 0) == 0 || errno != ESRCH)
        return false;
    if (!pid)
        return read_number_file("/proc/sys/kernel/yama/ptrace_scope", 0) < (geteuid() == 0 ? 3 : 2);
    // Opening a thread's memory takes the same permission. A thread that has exited has none, and the first one may
    // have. So may any other by the time we get to it.
    enum { ATTEMPTS = 8 };
    int memory = -1;
    for (int i = 0; i < ATTEMPTS && memory < 0; i++)
        memory = open_process_memory(living_thread(pid));
    return memory >= 0 && close(memory) == 0;
}

static void detach(struct tracee *tracee, int signal)
{
    // A thread that is being killed cannot be detached, and its end must still be collected.
    tracee->state = ptrace(PTRACE_DETACH, tracee->tid, 0, signal) == 0 ? TRACEE_GONE : TRACEE_STOPPING;
}

static void run_to_next_call(struct tracee *tracee, enum tracee_state state, int signal)
{
    tracee->state = state;
    ptrace(PTRACE_SYSCALL, tracee->tid, 0, signal);
}

// The kernel discards such a signal at once, except for a thread that is traced.
static bool is_ignored(uint32_t tid, int signal)
{
    bool by_default = signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT;
    AUTO_FREE char *set = process_status(tid, by_default ? "SigCgt" : "SigIgn");
    bool is_listed = set && strtoull(set, NULL, 16) >> (signal - 1) & 1;
    return is_listed != by_default;
}

// A real signal would have cut the call short without us too.
static void serve_call(const struct tracer *tracer, struct tracee *tracee, int stop, int signal)
{
    if (stop == SYSTEM_CALL_STOP && tracee->state == TRACEE_ENTERING_CALL) {
        run_to_next_call(tracee, TRACEE_IN_CALL, 0);
        return;
    }
    // tracer_detach_all() makes stops of its own.
    bool goes_on = stop == SYSTEM_CALL_STOP ? short_call_advance(&tracee->call)
                   : signal                 ? is_ignored(tracee->tid, signal)
                                            : stop == SIGTRAP;
    if (goes_on && !tracer->is_leaving) {
        run_to_next_call(tracee, TRACEE_ENTERING_CALL, signal);
    } else if (goes_on && tracee->call.trampoline) {
        detach(tracee, signal);
    } else {
        short_call_return(&tracee->call);
        detach(tracee, signal);
    }
}

static void serve_stop(const struct tracer *tracer, struct tracee *tracee, int status)
{
    int event = status >> 16, stop = WSTOPSIG(status), signal = !event && stop != SYSTEM_CALL_STOP ? stop : 0;
    if (event == PTRACE_EVENT_EXEC && set_id_was_withheld(tracee->tid)) {
        run_to_next_call(tracee, TRACEE_LEAVING_EXEC, 0);
    } else if (event == PTRACE_EVENT_EXEC || event == PTRACE_EVENT_EXIT) {
        detach(tracee, 0);
    } else if (tracee->state == TRACEE_LEAVING_EXEC) {
        set_id_repeat_exec(tracee->tid);
        detach(tracee, signal);
    } else if (tracee->state == TRACEE_STOPPING) {
        tracee->state = TRACEE_HELD;
        tracee->signal = signal;
    } else {
        serve_call(tracer, tracee, stop, signal);
    }
}

// Handles the thread's next change of state. Returns false if there is none yet.
static bool serve(const struct tracer *tracer, struct tracee *tracee)
{
    siginfo_t change = {0};
    if (waitid(P_PID, tracee->tid, &change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0) {
        // A thread that calls exec takes over the id of its process.
        if (tracee->tid == tracee->pid)
            tracee->state = TRACEE_GONE;
        tracee->tid = tracee->pid;
        return true;
    }
    int status = 0;
    if (change.si_pid && (change.si_code == CLD_TRAPPED || tracee->tid != tracer->own_child))
        waitpid((pid_t)tracee->tid, &status, __WALL);
    if (WIFSTOPPED(status))
        serve_stop(tracer, tracee, status);
    else if (change.si_pid)
        tracee->state = TRACEE_GONE;
    return change.si_pid != 0;
}

// Serves the thread until it is held, gone or within its system call, or the time is up.
static void await(const struct tracer *tracer, struct tracee *tracee, uint64_t patience)
{
    sigset_t child_changes;
    sigemptyset(&child_changes);
    sigaddset(&child_changes, SIGCHLD);
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + patience;
    while (tracee->state != TRACEE_HELD && tracee->state != TRACEE_GONE) {
        if (serve(tracer, tracee))
            continue;
        if (tracee->state == TRACEE_IN_CALL || clock_now(CLOCK_MONOTONIC) >= deadline)
            return;
        sigtimedwait(&child_changes, NULL, &(struct timespec){.tv_nsec = (long)NANOSECONDS_PER_MILLISECOND});
    }
}

static struct tracee *find_tracee(struct tracer *tracer, uint32_t tid)
{
    for_each (tracee, &tracer->tracees)
        if (tracee->tid == tid && tracee->state != TRACEE_GONE)
            return tracee;
    return NULL;
}

static void let_go(struct tracee *tracee)
{
    bool has_real_signal = tracee->signal && !is_ignored(tracee->tid, tracee->signal);
    if (short_call_begin(&tracee->call, tracee->tid, has_real_signal))
        run_to_next_call(tracee, TRACEE_ENTERING_CALL, tracee->signal);
    else
        detach(tracee, tracee->signal);
}

static enum stop_place place_of(const thread_registers *registers)
{
    struct system_call call;
    int64_t result;
    if (!registers_get_call(registers, &call, &result))
        return STOPPED_IN_CODE;
    return result == -EINTR || (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK) ? STOPPED_IN_WAIT
                                                                                            : STOPPED_AFTER_CALL;
}

enum stop_result tracer_stop(struct tracer *tracer, uint32_t pid, uint32_t tid, uint64_t registers[SAMPLED_REGISTERS])
{
    struct tracee *tracee = find_tracee(tracer, tid);
    tracer->place = STOPPED_IN_CODE;
    // A thread that is finishing a call stays where it made that call until we let it return.
    if (tracee) {
        tracer->thread_pointer = registers_thread_pointer(&tracee->call.registers);
        return tracee->state == TRACEE_IN_CALL && registers_for_sample(&tracee->call.registers, registers)
                   ? STOP_MADE
                   : STOP_MISSED;
    }
    if (!REGISTERS_ARE_KNOWN)
        return STOP_REFUSED;
    if (leak_checker_is_present(&tracer->leak_checkers, pid, tid))
        return STOP_CHECKS_LEAKS;
    if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACEEXIT | PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD) != 0)
        return errno == EPERM && !strchr("ZX", thread_state(pid, tid)) ? STOP_REFUSED : STOP_MISSED;
    ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    vector_push(&tracer->tracees, (struct tracee){.pid = pid, .tid = tid});
    tracee = vector_last(&tracer->tracees);
    await(tracer, tracee, PATIENCE);
    thread_registers all;
    if (tracee->state != TRACEE_HELD || tracee->tid != tid || !registers_read(tid, &all))
        return STOP_MISSED;
    tracer->stopped_at = clock_now(CLOCK_MONOTONIC);
    tracer->place = place_of(&all);
    tracer->thread_pointer = registers_thread_pointer(&all);
    if (registers_for_sample(&all, registers))
        return STOP_MADE;
    tracer_release(tracer, tid);
    return STOP_FOREIGN;
}

void tracer_release(struct tracer *tracer, uint32_t tid)
{
    struct tracee *tracee = find_tracee(tracer, tid);
    if (!tracee || tracee->state != TRACEE_HELD)
        return;
    let_go(tracee);
    tracer->stops++;
    tracer->time_stopped += clock_now(CLOCK_MONOTONIC) - tracer->stopped_at;
}

void tracer_poll(struct tracer *tracer)
{
    size_t kept = 0;
    for_each (tracee, &tracer->tracees) {
        await(tracer, tracee, 0);
        if (tracee->state == TRACEE_HELD)
            let_go(tracee);
        if (tracee->state != TRACEE_GONE)
            tracer->tracees.items[kept++] = *tracee;
    }
    tracer->tracees.count = kept;
}

// A transfer first gets a moment to end by itself, because a thread that is detached makes no further one.
bool tracer_detach_all(struct tracer *tracer)
{
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    for (uint64_t waited = 0; tracer_poll(tracer), tracer->tracees.count && waited < 2 * NANOSECONDS_PER_SECOND;
         waited = clock_now(CLOCK_MONOTONIC) - start) {
        tracer->is_leaving = waited > NANOSECONDS_PER_SECOND / 4;
        for_each (tracee, &tracer->tracees)
            if (tracer->is_leaving && tracee->state == TRACEE_IN_CALL)
                ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
        usleep(1000);
    }
    tracer->is_leaving = false;
    return !tracer->tracees.count;
}

void tracer_finish(struct tracer *tracer)
{
    tracer_detach_all(tracer);
    vector_free(&tracer->tracees);
    table_free(&tracer->leak_checkers);
}
