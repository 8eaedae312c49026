#include "record/job_control.h"

#include "base/clock.h"
#include "base/file.h"
#include "record/inherited.h"

#include <fcntl.h>
#include <unistd.h>

// timeout(1) signals its child and then its group. A signal to us alone waits this long for the group's copy.
#define HOLD_TIME (50 * NANOSECONDS_PER_MILLISECOND)

static const int job_signals[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};

bool job_is_control_signal(int number)
{
    for (size_t i = 0; i < COUNT_OF(job_signals); i++)
        if (job_signals[i] == number)
            return true;
    return false;
}

void job_start(struct job *job, pid_t command)
{
    job->command = command;
    group_monitor_start(&job->monitor);
}

// Makes `to` the terminal's foreground process group, if `from` is that now. Returns whether it did.
static bool move_terminal(pid_t from, pid_t to)
{
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return terminal >= 0 && tcgetpgrp(terminal) == from && tcsetpgrp(terminal, to) == 0;
}

// Without us, a shell would have made such a command the leader of the job, so its group stands for ours.
static bool leads_own_group(const struct job *job)
{
    return getpgid(job->command) == job->command && getsid(job->command) == getsid(0);
}

void job_hold_signal(struct job *job, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;
    if (!job->command || (job->monitor.pid && signal->ssi_pid == (uint32_t)job->monitor.pid))
        return;
    // As in the kernel, SIGCONT cancels the stop signals that are pending, and a stop signal cancels SIGCONT.
    vector_keep_if(held, &job->held,
                   !job_is_control_signal(number) || !job_is_control_signal(held->number) ||
                       (held->number == SIGCONT) == (number == SIGCONT));
    vector_push(&job->held, (struct held_signal){.number = number,
                                                 .due = clock_now(CLOCK_MONOTONIC) + HOLD_TIME,
                                                 .is_from_kernel = signal->ssi_code == SI_KERNEL,
                                                 .is_from_command = signal->ssi_pid == (uint32_t)job->command});
}

uint64_t job_next_due(const struct job *job)
{
    return job->held.count ? job->held.items[0].due : UINT64_MAX;
}

// Marks our copies of the group's signals. Other copies of a standard signal are dropped, since the kernel merges such
// signals too. Real-time signals queue, so each one counts.
static void match_group_signals(struct job *job, struct signal_counts *unmatched)
{
    const struct signal_counts received = *unmatched;
    size_t kept = 0;
    for_each (held, &job->held) {
        if ((held->was_sent_to_group = unmatched->of[held->number] > 0))
            unmatched->of[held->number]--;
        if (held->was_sent_to_group || !received.of[held->number] || held->number >= SIGRTMIN)
            job->held.items[kept++] = *held;
    }
    job->held.count = kept;
}

static void deliver(const struct job *job, const struct held_signal *signal)
{
    if (signal->is_from_command)
        return;
    if (signal->number == SIGCONT && job->terminal_group)
        move_terminal(getpgrp(), job->terminal_group);
    if (signal->was_sent_to_group && leads_own_group(job))
        killpg(job->command, signal->number);
    // A command that has left the session has left the terminal too, and gets none of the terminal's signals.
    else if (!signal->was_sent_to_group || (getpgid(job->command) != getpgrp() && !signal->is_from_kernel))
        kill(job->command, signal->number);
}

void job_relay_signals(struct job *job, void (*receive)(void *context), void *context)
{
    receive(context);
    if (!job->held.count)
        return;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    struct signal_counts group;
    if (group_monitor_take_signals(&job->monitor, &group)) {
        receive(context); // our copy of a signal that reached the helper a moment ago
        match_group_signals(job, &group);
    } else {
        for_each (held, &job->held)
            held->was_sent_to_group = held->is_from_kernel;
    }
    size_t kept = 0;
    for_each (held, &job->held) {
        if (held->was_sent_to_group || held->due <= now)
            deliver(job, held);
        else
            job->held.items[kept++] = *held;
    }
    job->held.count = kept;
}

void job_raise_stop(int number)
{
    sigset_t only, mask;
    sigemptyset(&only);
    sigaddset(&only, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, &mask);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}

// Stops even if we ignore the signal. Returns false if the kernel discarded it, as it does in an orphaned process
// group.
static bool stop_self(int number)
{
    sigset_t pending;
    struct sigaction action;
    bool replaced = sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &action) == 0;
    job_raise_stop(number);
    if (replaced)
        sigaction(number, &action, NULL);
    return sigpending(&pending) == 0 && sigismember(&pending, SIGCONT) == 1;
}

void job_follow_stop(struct job *job, int number, uint64_t deadline)
{
    bool has_own_group = leads_own_group(job);
    // The job is in the foreground, so without us the command's group would have the terminal.
    if (has_own_group && (number == SIGTTIN || number == SIGTTOU) && move_terminal(getpgrp(), job->command)) {
        job->terminal_group = job->command;
        killpg(job->command, SIGCONT);
        return;
    }
    if (has_own_group && move_terminal(job->command, getpgrp()))
        job->terminal_group = job->command;
    group_monitor_resume_with(&job->monitor, job->command, deadline);
    bool stopped = stop_self(number);
    group_monitor_resume_with(&job->monitor, 0, 0);
    // No shell controls this job, so without us the kernel would have discarded the command's signal too.
    if (!stopped && has_own_group && number == SIGTSTP)
        deliver(job, &(struct held_signal){.number = SIGCONT, .was_sent_to_group = true});
}

void job_close(struct job *job)
{
    if (!job->command)
        return;
    if (job->terminal_group)
        move_terminal(job->terminal_group, getpgrp());
    group_monitor_close(&job->monitor);
    vector_free(&job->held);
    *job = (struct job){0};
}

void job_unblock_control_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(job_signals); i++)
        if (!inherited_blocks(job_signals[i]))
            sigaddset(&signals, job_signals[i]);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
}
