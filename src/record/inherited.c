#include "record/inherited.h"

#include "base/clock.h"
#include "base/memory.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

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
    setpriority(PRIO_PROCESS, 0, inherited.priority);
    setrlimit(RLIMIT_NOFILE, &inherited.open_files);
    sigaction(SIGCHLD, &inherited.child_action, NULL);
    sigprocmask(SIG_SETMASK, &inherited.mask, NULL);
}

// Since Linux 6.12, any thread may ask for a short slice, and then runs soon after it wakes. 0 is the usual slice.
static void set_time_slice(uint64_t nanoseconds)
{
    // The C library has no struct sched_attr before 2.41.
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 || attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime = nanoseconds;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void inherited_raise_priority(void)
{
    setpriority(PRIO_PROCESS, 0, MIN(inherited.priority, -10));
    set_time_slice(NANOSECONDS_PER_MILLISECOND / 2);
}

void inherited_restore_priority(void)
{
    set_time_slice(0);
    setpriority(PRIO_PROCESS, 0, inherited.priority);
}

bool inherited_blocks(int signal)
{
    return sigismember(&inherited.mask, signal) == 1;
}
