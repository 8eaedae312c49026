// Makes us and the command look like one process to the shell and to whoever sends signals.
//
// The command stays in our process group, so it shares the terminal with the rest of its pipeline and gets the group's
// signals directly. We pass on only the signals that were sent to us alone, and we stop whenever the command stops.
#pragma once

#include "base/vector.h"
#include "record/group_monitor.h"

#include <sys/signalfd.h>

struct held_signal {
    int number;
    uint64_t due;
    bool is_from_kernel, is_from_command, was_sent_to_group;
};

// A zeroed job has no command, and may be closed.
struct job {
    pid_t command;
    struct group_monitor monitor;
    VECTOR(struct held_signal) held; // oldest first
    pid_t terminal_group;            // the command's own process group, if it has had the terminal; or 0
};

// Whether the signal stops or resumes a job. The caller blocks these too, and gives them to job_hold_signal().
bool job_is_control_signal(int number);

// Unblocks those signals, unless this process was started with them blocked.
void job_unblock_control_signals(void);

// Lets a blocked stop signal act on this process. Returns when the process is resumed.
void job_raise_stop(int number);

// Takes charge of `command`, a child of ours, and starts the helper process.
void job_start(struct job *job, pid_t command);

// Queues a signal that we have received, until it is known whether the command has received it too.
void job_hold_signal(struct job *job, const struct signalfd_siginfo *signal);

// When job_relay_signals() must next be called, on CLOCK_MONOTONIC. UINT64_MAX if no signal is held.
uint64_t job_next_due(const struct job *job);

// Passes on or drops the held signals that are decided. It calls `receive`, which must give job_hold_signal() every
// signal that is pending for us.
void job_relay_signals(struct job *job, void (*receive)(void *context), void *context);

// Stops this process as signal `number` has stopped the command. Returns when either is resumed, or at `deadline`.
void job_follow_stop(struct job *job, int number, uint64_t deadline);

// Ends the helper, takes the terminal back if the command was given it, and zeroes the job.
void job_close(struct job *job);
