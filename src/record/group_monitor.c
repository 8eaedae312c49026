#include "record/group_monitor.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/system.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROCESS_NAME "signal-monitor"

enum { POLL_MILLISECONDS = 50, POLLS_FOR_REPLY = 100 };

struct request {
    enum { TAKE_SIGNALS, RESUME_WITH } kind;
    pid_t process;
    uint64_t deadline;
};

// If `pkill perflame` or `pkill -f perflame` reached the helper too, it would pass for a signal to the group.
static void rename_process(void)
{
    prctl(PR_SET_NAME, PROCESS_NAME);
    CLEANUP(file_close) struct file arguments = {0};
    if (!file_open(&arguments, NULL, "/proc/self/cmdline"))
        return;
    if (arguments.bytes.size && strcmp(program_invocation_name, (const char *)arguments.bytes.data) == 0) {
        memset(program_invocation_name, 0, arguments.bytes.size);
        memcpy(program_invocation_name, PROCESS_NAME, MIN(arguments.bytes.size, sizeof PROCESS_NAME) - 1);
    }
}

// A pipe of the command's must not stay open for the helper's sake.
static void close_descriptors_except(int kept)
{
    AUTO_FREE index_vector descriptors = {0};
    list_numbered(&descriptors, "/proc/self/fd");
    for_each (descriptor, &descriptors)
        if ((int)*descriptor != kept)
            close((int)*descriptor);
}

// Every thread is looked at, because the first one may have exited.
static bool is_stopped(pid_t process)
{
    AUTO_FREE index_vector threads = {0};
    list_numbered(&threads, "/proc/%d/task", process);
    bool stopped = false;
    for (size_t i = 0; i < threads.count && !stopped; i++)
        stopped = thread_state((uint32_t)process, threads.items[i]) == 'T';
    return stopped;
}

static void report_signals(int socket, int signals, pid_t parent)
{
    struct signal_counts counts = {0};
    for (struct signalfd_siginfo signal; read(signals, &signal, sizeof signal) == sizeof signal;)
        if (signal.ssi_signo < NSIG && signal.ssi_pid != (uint32_t)parent)
            counts.of[signal.ssi_signo]++;
    send(socket, &counts, sizeof counts, MSG_NOSIGNAL);
}

_Noreturn static void serve(int socket, pid_t parent)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    rename_process();
    close_descriptors_except(socket);
    int signals = signalfd(-1, &all, SFD_NONBLOCK);
    for (struct request request = {0}; signals >= 0;) {
        int ready = poll(&(struct pollfd){socket, POLLIN, 0}, 1, request.process ? POLL_MILLISECONDS : -1);
        // SIGCONT is repeated until the request is cancelled, because the parent may not have stopped yet.
        if (ready == 0 && (clock_now(CLOCK_MONOTONIC) >= request.deadline || !is_stopped(request.process)))
            kill(parent, SIGCONT);
        if (ready <= 0)
            continue;
        if (recv(socket, &request, sizeof request, 0) != sizeof request)
            break;
        if (request.kind == TAKE_SIGNALS)
            report_signals(socket, signals, parent);
    }
    _exit(0);
}

void group_monitor_start(struct group_monitor *monitor)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return;
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        close(sockets[0]);
        serve(sockets[1], parent);
    }
    close(sockets[1]);
    if (pid > 0)
        *monitor = (struct group_monitor){pid, sockets[0]};
    else
        close(sockets[0]);
}

static bool send_request(const struct group_monitor *monitor, struct request request)
{
    if (!monitor->pid)
        return false;
    // SIGSTOP to the group stops the helper too, and the SIGCONT may have gone to us alone.
    siginfo_t change = {0};
    if (waitid(P_PID, (id_t)monitor->pid, &change, WSTOPPED | WNOHANG) == 0 && change.si_pid)
        kill(monitor->pid, SIGCONT);
    return send(monitor->socket, &request, sizeof request, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof request;
}

bool group_monitor_take_signals(struct group_monitor *monitor, struct signal_counts *counts)
{
    bool asked = send_request(monitor, (struct request){.kind = TAKE_SIGNALS});
    // The wait is in steps, so that time for which the whole group is stopped does not use it up.
    for (int i = 0; asked && i < POLLS_FOR_REPLY; i++)
        if (poll(&(struct pollfd){monitor->socket, POLLIN, 0}, 1, POLL_MILLISECONDS) > 0)
            break;
    if (asked && recv(monitor->socket, counts, sizeof *counts, MSG_DONTWAIT) == sizeof *counts)
        return true;
    group_monitor_close(monitor);
    return false;
}

void group_monitor_resume_with(const struct group_monitor *monitor, pid_t process, uint64_t deadline)
{
    send_request(monitor, (struct request){RESUME_WITH, process, deadline});
}

void group_monitor_close(struct group_monitor *monitor)
{
    if (!monitor->pid)
        return;
    close(monitor->socket);
    // A helper that was killed may have been reaped as an orphan, and then its pid is no longer ours.
    if (waitpid(monitor->pid, NULL, WNOHANG) == 0 && kill(monitor->pid, SIGKILL) == 0)
        waitpid(monitor->pid, NULL, 0);
    *monitor = (struct group_monitor){0};
}
