// The group monitor is a helper process in our process group. It does two things that a wrapper cannot do for itself.
// It tells which signals were sent to the whole group, which siginfo does not say; and it resumes us when we have
// stopped with the command.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// A zeroed monitor is not running.
struct group_monitor {
    pid_t pid; // a child of ours, or 0
    int socket;
};

// How often each signal has arrived, by its number.
struct signal_counts {
    uint32_t of[NSIG];
};

// Forks the helper, which holds none of our descriptors and ends with us. If that fails, the monitor stays zeroed.
void group_monitor_start(struct group_monitor *monitor);

// Gives the signals that the group has received since the last call. Returns false if the helper is not running.
bool group_monitor_take_signals(struct group_monitor *monitor, struct signal_counts *counts);

// Has the helper send us SIGCONT once `process` is no longer stopped, or CLOCK_MONOTONIC reaches `deadline`. A process
// of 0 cancels the request.
void group_monitor_resume_with(const struct group_monitor *monitor, pid_t process, uint64_t deadline);

// Ends and reaps the helper, if it is running, and zeroes the monitor.
void group_monitor_close(struct group_monitor *monitor);
