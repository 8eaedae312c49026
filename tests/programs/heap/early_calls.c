// A library that makes system calls in an IFUNC resolver, and whose constructor installs a filter that kills for shmat.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int succeed(void)
{
    return 0;
}

__attribute__((used)) static int (*resolve(void))(void)
{
    return syscall(SYS_getpid) > 0 && syscall(SYS_close, -1) == -1 && prctl(PR_GET_DUMPABLE) >= 0 ? succeed : NULL;
}

static int resolved(void) __attribute__((ifunc("resolve")));

__attribute__((constructor)) static void confine(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_shmat, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (resolved() != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof steps / sizeof *steps, steps}) != 0)
        _exit(1);
}
