// Allocates and frees between vfork and exec, as shells do. The parent is the second thread of a forked process, and
// prints its pid and tid.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile sink;

#define SITE(name, size)                                                                                               \
    __attribute__((noipa)) static void name(void)                                                                      \
    {                                                                                                                  \
        sink = malloc(size);                                                                                           \
    }

SITE(before_vfork, 1001)
SITE(freed_by_parent, 1002)
SITE(kept_by_parent, 1003)
SITE(after_exec, 1004)

static void *run_child(void *program)
{
    before_vfork();
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    if (vfork() == 0) {
        free(sink);
        kept_by_parent();
        freed_by_parent();
        execl(program, program, "again", NULL);
        _exit(1);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    wait(NULL);
    free(sink);
    printf("%d %d\n", getpid(), gettid());
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t thread;
    if (count > 1) {
        after_exec();
        return 0;
    }
    if (fork() != 0)
        return wait(NULL) < 0;
    return pthread_create(&thread, NULL, run_child, arguments[0]) || pthread_join(thread, NULL);
}
