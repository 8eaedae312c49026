// Calls one function COUNT times, and prints the nanoseconds of a call: the mean CPU time, or for `works` the medians
// by a clock within the function and by one around it. With a third argument, the calls go through a pointer.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// The two usual beginnings of a function. The kernel emulates a push, and single-steps a subtraction.
void with_push(void), with_sub(void);
__asm__(".globl with_push; .type with_push, @function\n"
        "with_push: push %rbx; pop %rbx; with_push_exit: ret\n"
        ".size with_push, . - with_push\n"
        ".globl with_sub; .type with_sub, @function\n"
        "with_sub: sub $8, %rsp; call callee; add $8, %rsp; with_sub_exit: ret\n"
        ".size with_sub, . - with_sub\n"
        ".type with_push_exit, @function; .size with_push_exit, 1\n"
        ".type with_sub_exit, @function; .size with_sub_exit, 1\n"
        "callee: ret\n");

static long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

__attribute__((noipa)) long works(void)
{
    long start = now(CLOCK_MONOTONIC), spent = 0;
    while (spent < 200000)
        spent = now(CLOCK_MONOTONIC) - start;
    return spent;
}

static int compare(const void *a, const void *b)
{
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static void time_works(size_t count)
{
    long within[count], around[count];
    for (size_t i = 0; i < count; i++) {
        long start = now(CLOCK_MONOTONIC);
        long spent = works();
        around[i] = now(CLOCK_MONOTONIC) - start;
        within[i] = spent;
    }
    qsort(within, count, sizeof *within, compare);
    qsort(around, count, sizeof *around, compare);
    printf("%ld %ld\n", within[count / 2], around[count / 2]);
}

static inline __attribute__((always_inline)) long mean_of(void (*function)(void), long count)
{
    long start = now(CLOCK_THREAD_CPUTIME_ID);
    for (long i = 0; i < count; i++)
        function();
    return (now(CLOCK_THREAD_CPUTIME_ID) - start) / count;
}

int main(int argument_count, char **arguments)
{
    if (argument_count != 3 && argument_count != 4)
        return 2;
    long count = strtol(arguments[2], NULL, 10);
    bool has_push = !strcmp(arguments[1], "with_push");
    void (*volatile pointer)(void) = has_push ? with_push : with_sub;
    if (!strcmp(arguments[1], "works"))
        time_works((size_t)count);
    else if (argument_count == 4)
        printf("%ld\n", mean_of(pointer, count));
    else
        printf("%ld\n", has_push ? mean_of(with_push, count) : mean_of(with_sub, count));
}
