#include "record/inherited.h"

#include <signal.h>
#include <stddef.h>
#include <sys/resource.h>

static struct {
    bool is_saved;
    sigset_t mask;
    struct sigaction child_action;
    struct rlimit open_files;
    int priority;
} inherited;

void inherited_save(void)
{
    if (inherited.is_saved)
        return;
    inherited.is_saved = true;
    sigprocmask(SIG_BLOCK, NULL, &inherited.mask);
    sigaction(SIGCHLD, NULL, &inherited.child_action);
    getrlimit(RLIMIT_NOFILE, &inherited.open_files);
    inherited.priority = getpriority(PRIO_PROCESS, 0);
}

void inherited_restore(void)
{
    inherited_restore_priority();
    setrlimit(RLIMIT_NOFILE, &inherited.open_files);
    sigaction(SIGCHLD, &inherited.child_action, NULL);
    sigprocmask(SIG_SETMASK, &inherited.mask, NULL);
}

void inherited_restore_priority(void)
{
    setpriority(PRIO_PROCESS, 0, inherited.priority);
}

bool inherited_blocks(int signal)
{
    return sigismember(&inherited.mask, signal) == 1;
}
