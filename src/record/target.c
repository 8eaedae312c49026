#include "record/target.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/system.h"
#include "base/text.h"
#include "record/inherited.h"
#include "record/program_search.h"
#include "record/ptrace/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SECONDS_TO_END = 5, SIGNAL_STATUS = 128 };

#define ERRAND_INTERVAL (NANOSECONDS_PER_MILLISECOND / 4)

static bool find_process(struct target *target, uint32_t pid, struct error *error)
{
    AUTO_FREE char *leader = process_status(pid, "Tgid");
    if (!leader && target->options->tids.count)
        return fail(error, "there is no thread %u. `ps -eT` lists those that run", pid);
    if (!leader)
        return fail(error,
                    "there is no process %u. `ps -e` lists those that run; give a container's by its pid on the host",
                    pid);
    pid = (uint32_t)strtoul(leader, NULL, 10);
    for_each (known, &target->processes)
        if (*known == pid)
            return true;
    vector_push(&target->processes, pid);
    return true;
}

static bool find_cgroup(struct target *target, const char *name, struct error *error)
{
    static const char *const roots[] = {"/sys/fs/cgroup/perf_event", "/sys/fs/cgroup/unified", "/sys/fs/cgroup"};
    if (starts_with(name, "/sys/fs/cgroup"))
        target->cgroup = open_directory(NULL, name);
    for (size_t i = 0; i < COUNT_OF(roots) && target->cgroup < 0; i++)
        target->cgroup = open_directory(roots[i], name);
    return target->cgroup >= 0 ||
           fail(error, "there is no cgroup %s under /sys/fs/cgroup. /proc/PID/cgroup names a process's", name);
}

_Noreturn static void become_command(const struct target *target, const string_vector *environment, int gate,
                                     int result)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    char go;
    if (read(gate, &go, 1) != 1)
        _exit(1);
    for (size_t i = 0; environment && i < environment->count; i++)
        putenv((char *)environment->items[i]);
    inherited_restore();
    execvp(target->options->command[0], target->options->command);
    int failure = errno;
    write_all(result, &failure, sizeof failure);
    _exit(1);
}

static bool fork_command(struct target *target, const string_vector *environment, struct error *error)
{
    int gate[2], result[2];
    if (pipe2(gate, O_CLOEXEC) != 0 || pipe2(result, O_CLOEXEC) != 0 || (target->child = fork()) < 0) {
        target->child = 0;
        return fail(error, "cannot start %s: %s", target->options->command[0], strerror(errno));
    }
    if (target->child == 0) {
        close(gate[1]);
        become_command(target, environment, gate[0], result[1]);
    }
    close(gate[0]);
    close(result[1]);
    target->gate = gate[1];
    target->exec_result = result[0];
    job_start(&target->job, target->child);
    return true;
}

// A fault of our own ends us even if its signal is blocked. A signal that we have a handler for is left to that.
static void take_signals(struct target *target)
{
    sigset_t signals;
    sigfillset(&signals);
    struct sigaction action;
    for (int number = 1; number < SIGRTMIN; number++) {
        if (sigaction(number, NULL, &action) != 0 || action.sa_handler == SIG_DFL)
            continue;
        bool is_under_nohup = number == SIGHUP && !target->options->command;
        if (action.sa_handler != SIG_IGN || is_under_nohup)
            sigdelset(&signals, number);
    }
    sigprocmask(SIG_BLOCK, &signals, NULL);
    target->signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

bool target_prepare(struct target *target, const struct target_options *options, const string_vector *environment,
                    struct error *error)
{
    *target = (struct target){
        .options = options, .gate = -1, .exec_result = -1, .cgroup = -1, .signals = -1, .deadline = UINT64_MAX};
    target->is_delayed = options->delay > 0;
    for_each (pid, &options->pids)
        if (!find_process(target, *pid, error))
            return false;
    if (options->cgroup && !find_cgroup(target, options->cgroup, error))
        return false;
    inherited_save();
    take_signals(target);
    signal(SIGCHLD, SIG_DFL); // If it were ignored, the command's status would be lost.
    return !options->command || fork_command(target, environment, error);
}

bool target_samples_thread(const struct target *target, uint32_t tid)
{
    for_each (chosen, &target->options->tids)
        if (*chosen == tid)
            return true;
    return !target->options->tids.count;
}

uint64_t target_command_time(const struct target *target)
{
    struct timeval sum;
    timeradd(&target->usage.ru_utime, &target->usage.ru_stime, &sum);
    return (uint64_t)sum.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)sum.tv_usec * 1000;
}

bool target_is_helper(const struct target *target, uint32_t pid)
{
    return pid && pid == (uint32_t)target->job.monitor.pid;
}

void target_leave_streams(const struct target *target)
{
    AUTO_CLOSE int nothing = target->child ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    for (int stream = STDIN_FILENO; stream <= STDOUT_FILENO && nothing > STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) == 0) // else it was closed, and is now one of our own
            dup2(nothing, stream);
}

static void receive_signals(void *context)
{
    struct target *target = context;
    for (struct signalfd_siginfo signal; read(target->signals, &signal, sizeof signal) == sizeof signal;) {
        int number = (int)signal.ssi_signo;
        // The kernel names us as the sender of the SIGPIPE or SIGXFSZ that a write of ours has caused.
        bool is_ours = signal.ssi_pid == (uint32_t)getpid() && (number == SIGPIPE || number == SIGXFSZ);
        if (number == SIGCHLD || is_ours || (number == SIGXCPU && signal.ssi_code == SI_KERNEL && target->child))
            continue;
        target->interrupted |= number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT ||
                               (!target->child && (number == SIGXCPU || number == SIGABRT));
        if (!target->job.command && job_is_control_signal(number))
            target->pending_stop = number == SIGCONT ? 0 : number;
        target->was_broken_off |= target->job.command && signal.ssi_code == SI_KERNEL && number == SIGINT;
        job_hold_signal(&target->job, &signal);
    }
}

// A thread that we trace would be frozen for as long as we are stopped.
static bool may_stop(const struct target *target)
{
    return !target->tracer || tracer_detach_all(target->tracer);
}

// Follows the command if it has stopped, and returns whether it has exited. A stop under ptrace is reported here too,
// as CLD_TRAPPED, and is left for the sampler.
static bool check_child(struct target *target)
{
    siginfo_t change = {0};
    if (!target->child || target->child_exited ||
        waitid(P_PID, (id_t)target->child, &change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0 || !change.si_pid)
        return false;
    if (change.si_code != CLD_STOPPED)
        return change.si_code != CLD_TRAPPED;
    // The report is consumed, so that each stop is followed once.
    change.si_pid = 0;
    if (may_stop(target) && waitid(P_PID, (id_t)target->child, &change, WSTOPPED | WNOHANG) == 0 && change.si_pid &&
        !target->timed_out)
        job_follow_stop(&target->job, change.si_status, target->deadline);
    return false;
}

static void reap_child(struct target *target)
{
    int status = 0;
    wait4(target->child, &status, 0, &target->usage);
    receive_signals(target); // the Ctrl-C that killed it may have only just reached us
    target->child_exited = true;
    target->exit_status = WIFSIGNALED(status) ? SIGNAL_STATUS + WTERMSIG(status) : WEXITSTATUS(status);
    target->was_broken_off &= WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
    job_close(&target->job);
}

// Waits up to `timeout` for the descriptor or a signal, and passes signals on. Returns whether the descriptor is ready.
static bool poll_and_relay(struct target *target, int descriptor, uint64_t timeout)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC), due = job_next_due(&target->job);
    timeout = MIN(timeout, due - MIN(now, due));
    struct pollfd watched[] = {{target->signals, POLLIN, 0}, {descriptor, POLLIN, 0}};
    ppoll(watched, COUNT_OF(watched),
          &(struct timespec){(time_t)(timeout / NANOSECONDS_PER_SECOND), (long)(timeout % NANOSECONDS_PER_SECOND)},
          NULL);
    job_relay_signals(&target->job, receive_signals, target);
    return watched[1].revents != 0;
}

static void pause_for(struct target *target, int descriptor, uint64_t timeout)
{
    poll_and_relay(target, descriptor, timeout);
    if (check_child(target))
        reap_child(target);
    if (!target->pending_stop || !may_stop(target))
        return;
    receive_signals(target); // A SIGCONT may have come while we detached.
    if (target->pending_stop)
        job_raise_stop(target->pending_stop);
    target->pending_stop = 0;
}

// Returns the errno of the command's exec, or 0.
static int release_command(struct target *target)
{
    if (!write_all(target->gate, "", 1))
        return 0;
    // Ctrl-Z can stop the command before its exec.
    struct target_errand errand = target->before_exec;
    while (!poll_and_relay(target, target->exec_result, errand.run ? ERRAND_INTERVAL : NANOSECONDS_PER_SECOND)) {
        check_child(target);
        if (errand.run)
            errand.run(errand.context);
    }
    raise(SIGCHLD); // in place of any that was consumed above, so that the next wait looks at the command at once
    int failure;
    return read(target->exec_result, &failure, sizeof failure) == sizeof failure ? failure : 0;
}

bool target_start(struct target *target, struct error *error)
{
    int failure = target->child ? release_command(target) : 0;
    if (failure) {
        target->exit_status = program_explain_failure(target->options->command[0], failure, error);
        return false;
    }
    target->delay_end = clock_now(CLOCK_MONOTONIC) + target->options->delay;
    if (target->options->duration)
        target->deadline = target->delay_end + MIN(target->options->duration, UINT64_MAX - target->delay_end);
    return true;
}

static bool have_chosen_threads_ended(const struct target *target)
{
    for_each (tid, &target->options->tids)
        if (!strchr("ZX", thread_state(*tid, *tid)))
            return false;
    return target->options->tids.count > 0;
}

bool target_wait(struct target *target, int descriptor, uint64_t timeout)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC), due = target->is_delayed ? target->delay_end : target->deadline;
    pause_for(target, descriptor, MIN(timeout, due - MIN(now, due)));
    target->is_delayed = target->is_delayed && clock_now(CLOCK_MONOTONIC) < target->delay_end;
    while (target->processes.count && !process_is_alive(*vector_last(&target->processes)))
        target->processes.count--;
    bool is_called_off = target->options->ends_at_signal && target->interrupted;
    target->timed_out = !target->child_exited && (clock_now(CLOCK_MONOTONIC) >= target->deadline || is_called_off ||
                                                  (target->options->pids.count && !target->processes.count) ||
                                                  have_chosen_threads_ended(target));
    return !target->timed_out && !(target->child ? target->child_exited : target->interrupted);
}

// Sends those that still run a signal, which may be 0, and forgets the others.
static void signal_living(index_vector *processes, int number)
{
    vector_keep_if(pid, processes, process_is_alive(*pid) && kill((pid_t)*pid, number) == 0);
}

// Sends the processes SIGTERM, and SIGKILL if they linger.
static void end_processes(struct target *target, index_vector *processes)
{
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + SECONDS_TO_END * NANOSECONDS_PER_SECOND;
    signal_living(processes, SIGTERM);
    // A stopped process acts on SIGTERM only once it is resumed.
    for (signal_living(processes, SIGCONT); processes->count && clock_now(CLOCK_MONOTONIC) < deadline;
         signal_living(processes, 0))
        pause_for(target, -1, NANOSECONDS_PER_SECOND / 100);
    signal_living(processes, SIGKILL);
}

// The command gets the chance to end its children in its own way. A shell does not, and they would hold our pipes open.
static void end_command(struct target *target)
{
    AUTO_FREE index_vector command = {0}, family = {0}, orphans = {0};
    pid_t group = getpgid(target->child);
    vector_push(&command, (uint32_t)target->child);
    vector_push(&family, (uint32_t)target->child);
    list_descendants(&family);
    end_processes(target, &command);
    for_each (pid, &family)
        if (getpgid((pid_t)*pid) == group) // the others are daemons, or strangers that have their numbers by now
            vector_push(&orphans, *pid);
    end_processes(target, &orphans);
}

void target_finish(struct target *target)
{
    bool is_ended_by_us = target->child && !target->child_exited && target->timed_out;
    if (is_ended_by_us)
        end_command(target);
    while (target->child && !target->child_exited)
        pause_for(target, -1, NANOSECONDS_PER_SECOND / 10);
    job_unblock_control_signals();
    if (is_ended_by_us &&
        (target->exit_status == SIGNAL_STATUS + SIGTERM || target->exit_status == SIGNAL_STATUS + SIGKILL))
        target->exit_status = 0;
}

int target_crash_signal(const struct target *target)
{
    static const int crashes[] = {SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGSEGV, SIGSYS};
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        if (target->exit_status == SIGNAL_STATUS + crashes[i])
            return crashes[i];
    return 0;
}

void target_close(struct target *target)
{
    const int descriptors[] = {target->gate, target->exec_result, target->cgroup, target->signals};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    if (target->child && !target->child_exited) {
        kill(target->child, SIGKILL);
        waitpid(target->child, NULL, 0);
    }
    job_close(&target->job);
    if (target->was_broken_off && target->child_exited)
        raise(SIGINT);
    vector_free(&target->processes);
}
