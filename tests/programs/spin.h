// Burning a known amount of CPU time in a function with a known name.
#pragma once

#include <time.h>

// Neither inlined nor cloned.
#ifdef __clang__
#define FRAME __attribute__((noinline, used))
#else
#define FRAME __attribute__((noipa))
#endif

static volatile unsigned long sink;

// After a call, so that it is no tail call.
#define STAY() (sink++)

static inline __attribute__((always_inline)) double cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static inline __attribute__((always_inline)) void count_to(unsigned long steps)
{
    for (unsigned long i = 0; i < steps; i++)
        sink += i;
}

static inline __attribute__((always_inline)) void spin(double milliseconds)
{
    for (double end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
        count_to(200000);
}
