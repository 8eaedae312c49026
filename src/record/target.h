// The target is what is measured: a command that we start, running processes, a cgroup or the whole machine. This
// module starts the command, takes our signals, and tells when the measuring ends.
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "record/job_control.h"

#include <signal.h>
#include <sys/resource.h>

struct target_options {
    char *const *command; // may be NULL; beside pids, the machine or a cgroup, it only sets how long to measure
    const char *repeated; // if `command` starts a repeater (see repeater.h), the program that this runs; else NULL
    index_vector pids;
    index_vector tids;  // if there are any, only these threads are sampled, and `pids` has the same numbers
    bool whole_machine; // perf lets pids override this
    const char *cgroup;
    bool ends_at_signal; // Ctrl-C or SIGTERM ends the command as the duration does, even if it ignores the signal
    uint64_t delay;      // the nanoseconds before sampling begins
    uint64_t duration;   // in nanoseconds, after the delay; 0 for no limit
};

// Whether the command itself is what is measured.
static inline bool measures_command(const struct target_options *options)
{
    return !options->pids.count && !options->whole_machine && !options->cgroup;
}

struct target_errand {
    void (*run)(void *context);
    void *context;
};

struct target {
    const struct target_options *options;
    pid_t child; // 0 if there is none
    int gate, exec_result, cgroup;
    index_vector processes; // the live ones among the pids, each by its first thread
    int signals;            // a signalfd
    int pending_stop;       // a stop signal that we have yet to obey, or 0
    struct tracer *tracer;  // may be NULL; it is made to detach from all threads before this process stops
    // If this is set, target_start() runs it again and again until the command's exec, which may be waiting for it.
    struct target_errand before_exec;
    uint64_t delay_end, deadline;
    bool is_delayed; // no samples are wanted yet; target_wait() clears it
    bool interrupted, timed_out, child_exited;
    bool was_broken_off; // Ctrl-C has killed the command
    int exit_status;     // as a shell would give it
    struct rusage usage;
    struct job job; // while the command lives
};

// Checks the options, and forks the command but holds it back. `environment` has NAME=VALUE to set for it, and may be
// NULL. From here on, signals that would end us are passed on to the command, or else end the measuring. They stay
// blocked, so that the results get written. Close the target even after a failure.
bool target_prepare(struct target *target, const struct target_options *options, const string_vector *environment,
                    struct error *error);

static inline bool target_is_command(const struct target *target)
{
    return measures_command(target->options);
}

// Whether this thread of the target is to be sampled. All are, unless the options name some.
bool target_samples_thread(const struct target *target, uint32_t tid);

// Returns the nanoseconds of CPU time that the command and its children have used, or 0 until it has exited.
uint64_t target_command_time(const struct target *target);

// Whether `pid` is our helper process, which is a child of ours beside the command and is not to be measured.
bool target_is_helper(const struct target *target, uint32_t pid);

// Lets the command go. If it cannot be run, fails and sets `exit_status` to 126 or 127.
bool target_start(struct target *target, struct error *error);

// Lets go of standard input and output, so that a pipe ends when the command closes it.
void target_leave_streams(const struct target *target);

// Waits up to `timeout` nanoseconds, or until `descriptor` (which may be -1) is readable. Returns false at the end.
// If the command stops, or without one if we are told to stop, the call lasts until this process is resumed.
bool target_wait(struct target *target, int descriptor, uint64_t timeout);

// Waits for the command, which with its children is first ended if the time is up. Sets `exit_status`. From here on
// Ctrl-Z stops this process at once, so the tracer must have finished.
void target_finish(struct target *target);

// Returns the signal with which the command has crashed or was killed, also if a shell has passed that on; or else 0.
int target_crash_signal(const struct target *target);

// Kills a command that still runs, and frees the target. If Ctrl-C has killed the command, SIGINT is left pending and
// blocked.
void target_close(struct target *target);
