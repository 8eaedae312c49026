#include "record/repeater.h"

#include "record/inherited.h"
#include "record/job_control.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_RUN_STATUS = 126, MISSING_STATUS = 127 };

static bool asks_to_end(int number)
{
    struct sigaction action;
    return (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) &&
           sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
}

// Returns the run's wait status. Sets `is_ending` if a signal has asked for the end.
static int wait_for_run(pid_t run, const sigset_t *signals, bool *is_ending)
{
    int status = 0;
    while (waitpid(run, &status, WNOHANG) == 0) {
        siginfo_t signal;
        int number = sigwaitinfo(signals, &signal);
        *is_ending |= asks_to_end(number);
        // The recorder sends only the signals that the process group, and so the run, has not received.
        if (number > 0 && number != SIGCHLD && signal.si_pid == getppid())
            kill(run, number);
    }
    return status;
}

_Noreturn static void end_as(int status)
{
    if (WIFSIGNALED(status)) {
        sigset_t fatal;
        sigemptyset(&fatal);
        sigaddset(&fatal, WTERMSIG(status));
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}); // Our core would replace the command's.
        signal(WTERMSIG(status), SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &fatal, NULL);
        raise(WTERMSIG(status));
    }
    _exit(WEXITSTATUS(status));
}

_Noreturn static void become_run(char *const *command)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    inherited_restore();
    execvp(command[0], command);
    _exit(errno == ENOENT ? MISSING_STATUS : CANNOT_RUN_STATUS);
}

void repeater_run(uint64_t count, char *const *command)
{
    prctl(PR_SET_NAME, REPEATER_NAME);
    inherited_save();
    // Ctrl-Z must stop this process with the run, since the recorder follows only its own child.
    sigset_t signals;
    sigfillset(&signals);
    for (int number = 1; number < SIGRTMIN; number++)
        if (job_is_control_signal(number))
            sigdelset(&signals, number);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL); // If it were ignored, a run's status would be lost.
    int status = 0;
    bool is_ending = false;
    for (uint64_t done = 0; done < count && !status && !is_ending; done++) {
        pid_t run = fork();
        if (run == 0)
            become_run(command);
        if (run < 0)
            _exit(CANNOT_RUN_STATUS);
        status = wait_for_run(run, &signals, &is_ending);
    }
    end_as(status);
}
