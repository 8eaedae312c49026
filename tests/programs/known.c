// A program whose stacks are known. argv[1] picks what it does.
#include "spin.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

FRAME void heavy(void)
{
    spin(30);
}

FRAME void light(void)
{
    spin(10);
}

FRAME void split(void)
{
    for (int i = 0; i < 8; i++) {
        heavy();
        light();
    }
}

FRAME void on_signal(int number)
{
    heavy();
    sink += (unsigned)number;
}

FRAME void signals(void)
{
    signal(SIGUSR1, on_signal);
    for (int i = 0; i < 8; i++)
        raise(SIGUSR1);
}

FRAME void recurse(int depth, double milliseconds, void (*leaf)(void))
{
    volatile char padding[64];
    padding[0] = 0;
    for (double end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
        count_to(5000);
    if (depth > 1)
        recurse(depth - 1, milliseconds, leaf);
    else
        leaf();
    sink += (unsigned)padding[0];
}

FRAME void deep(void)
{
    recurse(300, 0, split);
    STAY();
}

FRAME void five_splits(void)
{
    for (int i = 0; i < 5; i++)
        split();
    STAY();
}

FRAME void stays_deep(void)
{
    recurse(300, 0, five_splits);
    STAY();
}

// It has more frames than a record can hold.
FRAME void too_deep(void)
{
    recurse(8000, 0, heavy);
    STAY();
}

// Each level works too, so that samples show the whole way down.
FRAME void caller_a(void)
{
    recurse(300, 0.1, heavy);
    STAY();
}

FRAME void caller_b(void)
{
    recurse(300, 0.1, light);
    STAY();
}

FRAME void one_caller(void)
{
    for (int i = 0; i < 10; i++)
        caller_a();
}

FRAME void two_callers(void)
{
    for (int i = 0; i < 8; i++) {
        caller_a();
        caller_b();
    }
}

FRAME void big_frame(void)
{
    volatile char buffer[16384];
    for (size_t i = 0; i < sizeof buffer; i++)
        buffer[i] = 0;
    split();
    sink += (unsigned)buffer[0];
}

FRAME void untouched_frame(void)
{
    volatile char buffer[262144];
    buffer[0] = 0;
    split();
    sink += (unsigned)buffer[0];
}

FRAME void deep_sleep(void)
{
    volatile char buffer[100000];
    buffer[0] = 0;
    for (int i = 0; i < 10; i++)
        usleep(30000);
    sink += (unsigned)buffer[0];
}

// Its frame is found through an expression, not a register and an offset.
FRAME void realigned(void)
{
    volatile char aligned[64] __attribute__((aligned(64)));
    volatile char *variable = __builtin_alloca(sink % 16 + 1);
    aligned[0] = variable[0] = 0;
    split();
    sink += (unsigned)aligned[0];
}

FRAME void *worker(void *name)
{
    pthread_setname_np(pthread_self(), name);
    split();
    return NULL;
}

FRAME void family(void)
{
    pthread_t thread;
    spin(5); // The first thread's samples name the process in text, and start the timeline before any birth.
    pthread_create(&thread, NULL, worker, "helper");
    if (fork() == 0) {
        heavy();
        execl("/proc/self/exe", "known", "signals", NULL);
    }
    pthread_join(thread, NULL);
    wait(NULL);
    STAY();
}

FRAME void clocks(void)
{
    struct timespec now;
    for (double end = cpu_milliseconds() + 250; cpu_milliseconds() < end;)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void system_calls(void)
{
    static char buffer[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    for (double end = cpu_milliseconds() + 250; cpu_milliseconds() < end;)
        sink += (unsigned long)read(zeros, buffer, sizeof buffer);
}

// Compilers give it no frame, even when told to keep frame pointers.
FRAME void frameless_leaf(void)
{
    count_to(1000000);
}

FRAME void leaves(void)
{
    for (double end = cpu_milliseconds() + 250; cpu_milliseconds() < end;)
        frameless_leaf();
}

FRAME void coroutine(void)
{
    static char stack[1 << 16];
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    there.uc_link = &here;
    makecontext(&there, split, 0);
    swapcontext(&here, &there);
}

// As a stack that was overwritten would have it.
FRAME void zero_return_address(void)
{
    void *volatile *slot = (void **)__builtin_frame_address(0) + 1, *kept = *slot;
    *slot = NULL;
    split();
    *slot = kept;
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {
        {"split", split},
        {"signals", signals},
        {"deep", deep},
        {"stays_deep", stays_deep},
        {"too_deep", too_deep},
        {"deep_sleep", deep_sleep},
        {"one_caller", one_caller},
        {"two_callers", two_callers},
        {"big_frame", big_frame},
        {"realigned", realigned},
        {"family", family},
        {"clocks", clocks},
        {"untouched_frame", untouched_frame},
        {"system_calls", system_calls},
        {"leaves", leaves},
        {"coroutine", coroutine},
        {"zero_return_address", zero_return_address},
    };
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (count > 1 && strcmp(arguments[1], scenes[i].name) == 0)
            scenes[i].run();
    return 0;
}
