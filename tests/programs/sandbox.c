// Runs a command under a seccomp filter that forbids perf_event_open, as Docker's does. With --no-ptrace, that too.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    int forbids_ptrace = count > 1 && strcmp(arguments[1], "--no-ptrace") == 0;
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, forbids_ptrace ? SYS_ptrace : SYS_perf_event_open, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    // Root may leave set-user-ID programs their effect, as Docker does.
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0 ||
        (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0))
        execvp(arguments[1 + forbids_ptrace], arguments + 1 + forbids_ptrace);
    perror("sandbox");
    return 1;
}
