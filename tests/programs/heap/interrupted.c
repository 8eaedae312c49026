// Calls the allocator's functions that leave by a jump, while a signal handler on a higher stack calls one too. It
// prints how often each has run. With an argument, it makes 300 rounds of calls for each line of input instead.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>

enum { PAGE = 4096, SIGNAL_STACK_SIZE = 32 * PAGE };

static volatile sig_atomic_t signals;

// In glibc these jump to malloc(), to memset() and to a helper. In musl, mmap() and munmap() jump too.
__attribute__((noipa)) static void by_tail_calls(void)
{
    munmap(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
    void *volatile none = NULL;
    void *volatile blocks[] = {realloc(none, 100), calloc(1, 900), aligned_alloc(64, 1024)};
    for (int i = 0; i < 3; i++)
        free(blocks[i]);
}

__attribute__((noipa)) static void in_handler(int number)
{
    (void)number;
    munmap(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
    signals++;
}

static void *allocate_until_signalled(void *signal_stack)
{
    sigset_t nothing, blocked;
    sigemptyset(&nothing);
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = SIGNAL_STACK_SIZE}, NULL);
    pthread_sigmask(SIG_SETMASK, &nothing, &blocked);
    int rounds = 0;
    for (; signals < 30; rounds++)
        by_tail_calls();
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    printf("%d %d\n", rounds, signals);
    return NULL;
}

static int serve(void)
{
    for (puts("ready"), fflush(stdout); fgets((char[64]){0}, 64, stdin); puts("done"), fflush(stdout))
        for (int i = 0; i < 300; i++)
            by_tail_calls();
    return 0;
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 1)
        return serve();
    char signal_stack[SIGNAL_STACK_SIZE];
    sigset_t all;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_ONSTACK}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    return pthread_create(&thread, NULL, allocate_until_signalled, signal_stack) || pthread_join(thread, NULL);
}
