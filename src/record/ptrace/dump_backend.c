// This back end takes one sample of every thread, whether it runs or waits, and then ends the recording.
#include "record/backend.h"

#include "base/clock.h"
#include "base/system.h"
#include "record/blocked_thread.h"
#include "record/event_plan.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

static enum backend_probe probe(struct backend *backend, struct error *error)
{
    if (!backend->options->dumps_threads)
        return BACKEND_UNAVAILABLE;
    for_each (pid, &backend->target->processes) {
        if (!tracer_may_attach(*pid)) {
            error_set(error, "process %u: reading its stacks needs the right to trace it. Run as root", *pid);
            return BACKEND_FAILED;
        }
    }
    if (!event_plan_add(&backend->list, backend->options, ACCESS_NONE, error))
        return BACKEND_FAILED;
    backend->events = allocate(1, sizeof *backend->events);
    vector_push(&backend->events[0].ids, 1);
    return BACKEND_READY;
}

// The copy of the descriptor serves only to ask for the timeout. If the kernel cannot make one, there may be a timeout.
static bool socket_has_timeout(uint32_t pid, int descriptor, int option)
{
    int process = (int)syscall(SYS_pidfd_open, pid, 0), copy = (int)syscall(SYS_pidfd_getfd, process, descriptor, 0);
    struct timeval timeout = {0};
    getsockopt(copy, SOL_SOCKET, option, &timeout, &(socklen_t){sizeof timeout});
    bool has_timeout = copy < 0 || timerisset(&timeout);
    close_if_open(&copy);
    close_if_open(&process);
    return has_timeout;
}

static bool is_socket(uint32_t pid, int descriptor)
{
    AUTO_FREE char *path = format_string("/proc/%u/fd/%d", pid, descriptor);
    struct stat status;
    return stat(path, &status) == 0 && S_ISSOCK(status.st_mode);
}

// After a stop the kernel cannot resume these calls, and to repeat one would start its timeout afresh.
static bool is_in_timed_wait(uint32_t pid, uint32_t tid)
{
    static const struct {
        long number;
        size_t argument;   // the timeout, or the socket that has it
        int socket_option; // 0 in the first case
    } waits[] = {
#ifdef SYS_epoll_wait
        {SYS_epoll_wait, 3, 0},
#endif
        {SYS_epoll_pwait, 3, 0},        {SYS_epoll_pwait2, 3, 0},       {SYS_semtimedop, 3, 0},
        {SYS_rt_sigtimedwait, 2, 0},    {SYS_io_getevents, 4, 0},       {SYS_io_uring_enter, 4, 0},
        {SYS_read, 0, SO_RCVTIMEO},     {SYS_readv, 0, SO_RCVTIMEO},    {SYS_recvfrom, 0, SO_RCVTIMEO},
        {SYS_recvmsg, 0, SO_RCVTIMEO},  {SYS_recvmmsg, 0, SO_RCVTIMEO}, {SYS_accept, 0, SO_RCVTIMEO},
        {SYS_accept4, 0, SO_RCVTIMEO},  {SYS_write, 0, SO_SNDTIMEO},    {SYS_writev, 0, SO_SNDTIMEO},
        {SYS_sendto, 0, SO_SNDTIMEO},   {SYS_sendmsg, 0, SO_SNDTIMEO},  {SYS_sendmmsg, 0, SO_SNDTIMEO},
        {SYS_sendfile, 0, SO_SNDTIMEO}, {SYS_connect, 0, SO_SNDTIMEO},
    };
    struct blocked_state blocked;
    if (!read_blocked_state(&blocked, pid, tid))
        return false;
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        uint64_t argument = blocked.arguments[waits[i].argument];
        if (waits[i].number != blocked.call)
            continue;
        if (!waits[i].socket_option)
            return argument && (int)argument != -1;
        return is_socket(pid, (int)argument) && socket_has_timeout(pid, (int)argument, waits[i].socket_option);
    }
    return false;
}

static void sample_thread(struct backend *backend, struct record_pipeline *pipeline, uint32_t pid, uint32_t tid)
{
    uint64_t registers[SAMPLED_REGISTERS], time = clock_now(CLOCK_MONOTONIC);
    // A sleeper is stopped only if its stack needs more registers than the kernel shows.
    if (blocked_thread_sample(pipeline, backend->events, pid, tid, time, true))
        return;
    // A thread in an uninterruptible sleep would not stop, and one that a debugger has cannot be stopped by us.
    if (thread_state(pid, tid) == 'D' || is_in_timed_wait(pid, tid) ||
        tracer_stop(backend->tracer, pid, tid, registers) != STOP_MADE) {
        blocked_thread_sample(pipeline, backend->events, pid, tid, time, false);
        return;
    }
    AUTO_FREE byte_buffer stack = {0};
    read_process_memory(&stack, tid, registers[SAMPLED_STACK_POINTER], pipeline_stack_room(backend->events));
    struct stack_sample sample = {
        .pid = pid,
        .tid = tid,
        .time = clock_now(CLOCK_MONOTONIC),
        .user_leaf = registers[SAMPLED_PROGRAM_COUNTER],
        .registers = cursor_over((struct bytes){(const uint8_t *)registers, sizeof registers}, false),
        .holds_still = true,
        .copy = cursor_over((struct bytes){stack.items, stack.count / 8 * 8}, false),
    };
    pipeline_capture_stopped(pipeline, pid, tid, registers);
    // The thread stays stopped meanwhile, so that all that is read of it belongs to one moment.
    pipeline_add_stack(pipeline, backend->events, sample, 1);
    tracer_release(backend->tracer, tid);
}

static bool poll_once(struct backend *backend, struct record_pipeline *pipeline)
{
    for_each (pid, &backend->target->processes) {
        AUTO_FREE index_vector threads = {0};
        list_numbered(&threads, "/proc/%u/task", *pid);
        for_each (tid, &threads)
            sample_thread(backend, pipeline, *pid, *tid);
    }
    return false;
}

static void do_nothing(struct backend *backend)
{
    (void)backend;
}

const struct backend_type dump_backend = {probe, do_nothing, poll_once, do_nothing, NULL};
