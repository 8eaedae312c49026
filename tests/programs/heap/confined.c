// Usage: confined prctl|seccomp|strict|forbid NUMBER PROGRAM…
// Installs a seccomp filter that kills for all calls but its own, in one of two ways, or enters strict mode. Then it
// and a child leak 1001 bytes ten times each. With `forbid`, the filter kills for one call, and it runs the program.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define IF(number, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), RETURN(action)
#define FILTER(steps) (&(struct sock_fprog){sizeof(steps) / sizeof *(steps), steps})

static void *volatile sink;

// The frame spans pages, which the library would ask the kernel about.
__attribute__((noipa)) static int leak(void)
{
    volatile char large_frame[20000] = {0};
    for (int i = 0; i < 10; i++) {
        free(sink = malloc(5000));
        sink = malloc(1001);
    }
    return large_frame[0];
}

int main(int count, char **arguments)
{
    struct sock_filter own_calls[] = {
        LOAD_NUMBER,          IF(SYS_write, ALLOW),    IF(SYS_clone, ALLOW), IF(SYS_set_robust_list, ALLOW),
        IF(SYS_wait4, ALLOW), IF(SYS_mlockall, ALLOW), IF(SYS_exit, ALLOW),  RETURN(KILL_PROCESS)};
    free(sink = malloc(100000));
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (count > 3) {
        struct sock_filter all_but_one[] = {LOAD_NUMBER, IF(strtoul(arguments[2], NULL, 10), KILL_PROCESS),
                                            RETURN(ALLOW)};
        return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, FILTER(all_but_one)) != 0 ||
               execv(arguments[3], arguments + 3);
    }
    int is_strict = strcmp(arguments[1], "strict") == 0, status = 0;
    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL); // libseccomp asks so whether there are filters.
    if (is_strict                            ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT)
        : strcmp(arguments[1], "prctl") == 0 ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, FILTER(own_calls))
                                             : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, FILTER(own_calls)))
        return 1;
    if (!is_strict && fork() != 0) {
        wait(&status);
        mlockall(MCL_CURRENT);
    }
    syscall(SYS_exit, leak() || status || write(STDOUT_FILENO, "done\n", 5) != 5);
}
